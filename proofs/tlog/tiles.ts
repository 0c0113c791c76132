import { isCount } from '../encoding.js';

// c2sp.org/tlog-tiles

export const TILE_HEIGHT = 8;
export const TILE_WIDTH = 256;

export interface TileId {
  level: number | 'entries';
  index: number;
  /** 256 for a full tile. */
  width: number;
}

export function formatTilePath({ level, index, width }: TileId): string {
  const digits = String(index);
  const groups = digits.padStart(Math.ceil(digits.length / 3) * 3, '0').replace(/\d{3}(?!$)/g, 'x$&/');
  return `tile/${level}/${groups}${width < TILE_WIDTH ? `.p/${width}` : ''}`;
}

/** Parses a tile's path. Returns undefined unless it is in its canonical form. */
export function parseTilePath(path: string): TileId | undefined {
  const match = /^tile\/(entries|\d{1,2})\/((?:x\d{3}\/){0,5}\d{3})(?:\.p\/([1-9]\d{0,2}))?$/.exec(path);
  if (!match) return undefined;
  const tile: TileId = {
    level: match[1] === 'entries' ? 'entries' : Number(match[1]),
    index: Number(match[2]!.replace(/\D/g, '')),
    width: Number(match[3] ?? TILE_WIDTH),
  };
  const inRange = isCount(tile.index) && (tile.level === 'entries' || tile.level < 64);
  return inRange && formatTilePath(tile) === path && (!match[3] || tile.width < TILE_WIDTH) ? tile : undefined;
}

/** How many hashes a tree of `size` leaves has at a tile level. */
export function hashesAtLevel(level: number, size: number): number {
  return Math.floor(size / TILE_WIDTH ** level);
}

export function isTileInTree({ level, index, width }: TileId, size: number): boolean {
  return index * TILE_WIDTH + width <= hashesAtLevel(level === 'entries' ? 0 : level, size);
}
