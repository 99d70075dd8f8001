"""A file operation, taken as far as it goes with no person, as a runner would take it."""

import json

from approvals.actions import executions, file_operations
from approvals.actions.submissions import Context, submit
from approvals.files.store import TeamFiles
from tests.rig.cast import fresh, key


def operate(cast, operation, path, *texts, **options):
    fields = {"version": 1, "operation": operation, "path": path} | options
    blocks = [("file", json.dumps(fields)), *(("text", text) for text in texts)]
    request = submit(cast.session, key(), blocks, Context())
    if request.status == "approved":
        executions.claim(request, key(), request.verdict.digest)
        binding = executions.start(request.id, cast.runner_id).binding
        outcome = file_operations.carry_out(request.id, binding, TeamFiles(cast.team.id))
        executions.finish(request.id, outcome)
    return fresh(request)
