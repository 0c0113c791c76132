// Fixed text that is true of every deployment of this release. None of it is a test result, and index.md keeps it apart
// from those.

export const NOTICE =
  'This package claims no compliance with any standard, and is no audit or certificate. It is not signed: whoever made ' +
  'it could have changed it. Its tests show how this release behaved on a scratch log, and not on the real one.';

export const CHECKPOINTS = [
  "A chain's head goes into the log as an anchor: a digest of the tenant and the chain, the length, a commitment to the head, and the hash of the anchor before. It holds no record.",
  'Anchors are the leaves of a Merkle tree over SHA-256. The log signs a checkpoint with Ed25519 for each batch, in the commit that stores the batch.',
  'A checkpoint is published once the quorum of witnesses has cosigned it. An idle log asks them again at each heartbeat.',
  "A witness in mirror mode keeps every leaf, and signs which anchor is a chain's latest over the verifier's nonce. That is what shows a cut or a rebuilt chain, even with the log gone.",
  'A verdict reaches as far as the last witnessed anchor. A hosted chain gets one for each record, and the recorder gets one before each guarded call. Other writers choose their own interval.',
];

export const KEYS = [
  'Keys are files that the log reads into its memory, except that the signing key may be in ssh-agent. The log cannot tell whether the agent keeps it in hardware.',
  'The log refuses to start with a signing key or a master key that other users can read.',
  'Hosted records are encrypted with AES-256-GCM under a key for each tenant, which the master key wraps. So the operator can read them.',
  'The store keeps only the SHA-256 of a token. `anchorlog rotate-key` and `anchorlog rotate-master-key` replace the keys.',
];

export const RETENTION = [
  'Anchors and the events of a tenant are kept for good. So are hosted records, unless the tenant sets a retention for them, which runs from when they were witnessed. A chain that is only anchored stays with its writer, and the log cannot tell how long that keeps it.',
  'Content can be erased sooner: that of `nhe-1` entries, and the `aat-ref-1` fields that a tenant protects, each with a retention of its own. By default no field is protected and nothing expires.',
  "An erasure leaves the chain verifiable, and is an event in the tenant's `_events` chain. It does not reach earlier backups or snapshots.",
];

export const FAILURE_POLICIES = [
  ['Fail closed, the default', 'It is refused, and the tool does not run.'],
  ['Queue', 'It waits in a bounded queue on disk, and runs once it is witnessed. It never runs after its lease.'],
  ['Degraded', 'It runs, after an event that names an owner and a deadline. That stays open until all is witnessed.'],
];

export const EXPORT_COMMANDS = [
  '# The vendor, with a token that has the scope "read", and 16 to 64 hex digits that you chose:',
  'anchorlog export ./export --policy POLICY --token-file TOKEN --nonce NONCE',
  '# You, with no network, and a policy that you got from the witnesses:',
  'anchorlog audit ./export --policy POLICY --tenant TENANT --bundle ./export/bundle.cbor --nonce NONCE',
];

export const VENDOR_ONLY = [
  ['The running release', 'Proof that production runs the code with this digest, on the configuration shown here.'],
  [
    'Boundary coverage',
    'Every way in which the agent can act, and a test that none passes by the recorder. A coverage map lists only the guarded ones.',
  ],
  [
    'The event model',
    'Real sample records, the vocabulary of events, and how actors, delegations, approvals and releases map to real ones.',
  ],
  [
    'Failure behaviour',
    'Why each class of action has its policy, who answers for degraded calls, and the results of an outage drill and a load test.',
  ],
  ['Witnesses', 'Who runs each one, and why the vendor cannot direct them. Get their keys from them.'],
  ['Checkpoint frequency', 'How often each chain is anchored, and why that window of unanchored records will do.'],
  [
    'Key custody',
    "Who can reach the machines and backups, where copies of the keys are, the record of rotations and revocations, and the custody of writers' and witnesses' keys.",
  ],
  [
    'Tenancy and access',
    "Cross-tenant tests of the vendor's own product, who holds which token, and when that was last reviewed.",
  ],
  ['Encryption', "TLS on every hop, and encryption of the disks that hold writers' chain files and backups."],
  [
    'Retention',
    "The classification of each field, the reasons for each period, and how long backups, writers' files and referenced evidence are kept.",
  ],
  ['An export', 'One of your own tenant, made with your nonce, and the time that its audit takes at your volume.'],
].map(([topic, ask]) => ({ topic: topic!, ask: ask! }));
