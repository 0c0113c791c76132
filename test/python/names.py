"""Functions that have the same name, in real files and processes."""

import subprocess
import sys
import tempfile
from pathlib import Path

from chain import Case

MODULE = """
import sys, anchorlog

@anchorlog.guard(requires_approval=True)
def delete(to): return "ran"

@anchorlog.guard(requires_approval=True, name="ruled", verb="remove", resource="account")
def ruled(to): return "ran"

def approve(function):
    return anchorlog.approve(function, {"to": 7}, by={"type": "human", "id": "ann"})

def call(function, **approvals):
    with anchorlog.context(approvals=approvals):
        try:
            return function(7)
        except anchorlog.Refused as refusal:
            return refusal.code

if __name__ == "__main__":
    print(call(delete, delete=sys.argv[1]) if sys.argv[1:] else approve(delete))
"""


class Names(Case):
    def setUp(self):
        super().setUp()
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "shop").mkdir()
        (self.folder / "shop/__init__.py").touch()
        for name in ("crm.py", "bank.py", "shop/crm.py"):
            (self.folder / name).write_text(MODULE)

    def python(self, *args):
        return subprocess.check_output([sys.executable, *args], cwd=self.folder, text=True).strip()

    def test_an_approval_fits_only_its_own_function_whatever_the_options_and_the_config(self):
        for name, modules in (("delete", "crm, bank"), ("delete", "bank, crm"), ("ruled", "crm, bank")):
            approval = self.python("-c", f"import crm; print(crm.approve(crm.{name}))")
            calls = f"[crm.call(module.{name}, {name}={approval!r}) for module in (bank, crm)]"
            self.assertEqual(self.python("-c", f"import {modules}; print(*{calls})"), "approval-mismatch ran")
            self.assertEqual(
                [(record["action"]["tool"], record["evidence_refs"]) for record in self.requests()[-2:]],
                [(name, [f"function:bank.{name}"]), (name, [f"function:crm.{name}"])],
            )

    def test_each_can_be_given_its_own_approval(self):
        script = """
import bank, crm
approvals = {"crm.delete": crm.approve(crm.delete), "bank.delete": crm.approve(bank.delete)}
print(crm.call(crm.delete, **approvals), crm.call(bank.delete, **approvals))"""
        self.assertEqual(self.python("-c", script), "ran ran")

    def test_a_script_is_the_same_function_as_its_import(self):
        for module, other in (("crm", "shop/crm.py"), ("shop.crm", "crm.py")):
            script = [module.replace(".", "/") + ".py"]
            for start in (script, ["-m", module]):
                approval = self.python("-c", f"from {module} import *; print(approve(delete))")
                self.assertEqual(self.python(other, approval), "approval-mismatch")
                self.assertEqual(self.python(*start, approval), "ran")
            self.assertEqual(self.python(*script, self.python(*script)), "ran")
