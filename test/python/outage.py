"""The three failure policies, at a gateway whose log has been killed."""

from chain import COMPLETED, Case


class Outage(Case):
    async def test_by_default_nothing_runs(self):
        await self.assert_all_refused("not-recorded")

    async def test_a_queued_call_waits_out_its_lease(self):
        await self.assert_all_refused("lease-expired", on_failure={"mode": "queue", "lease_seconds": 0.3})

    async def test_a_degraded_call_runs_and_names_its_owner(self):
        for call in self.each_kind(on_failure={"mode": "degraded", "owner": "ops", "deadline_seconds": 60.0}):
            await call()
        self.assertEqual([record["obligation"]["owner"] for record in self.records("recording.degraded")], ["ops"] * 4)
        self.assert_outcomes(*[COMPLETED] * 4)
