from django.urls import path

from console.api.root import api
from console.http import monitors
from console.mcp import endpoint
from console.pages import (
    account,
    admin,
    audit,
    errors,
    files,
    groups,
    integrity,
    now,
    origins,
    oversight,
    packs,
    policy,
    questions,
    queue,
    record,
    retention,
    reveals,
    review,
    standing,
    timeline,
    together,
)
from console.pages.inbox import Tab
from console.sign_in import local, oidc

_REHEARSAL = "requests/<uuid:request_id>/rehearsals/<uuid:rehearsal_id>"

urlpatterns = [
    path("", queue.queue, name="queue"),
    path("history/", queue.queue, {"tab": Tab.HISTORY}, name="history"),
    path("spot-checks/", queue.queue, {"tab": Tab.CHECKS}, name="spot-checks"),
    path("now/", now.now, name="now"),
    path("now/requests/<uuid:request_id>/stop", now.stop, name="now-stop"),
    path("now/sessions/<uuid:session_id>/end", now.end, name="now-end"),
    path("standing/", standing.listing, name="standing"),
    path("standing/<int:standing_id>/revoke", standing.revoke, name="revoke"),
    path("requests/<uuid:request_id>/", queue.request_page, name="request"),
    *(
        path(f"requests/<uuid:request_id>/{name}", review.decide, {"vote": vote}, name=name)
        for name, vote in review.VOTES.items()
    ),
    path("requests/<uuid:request_id>/standing", standing.grant, name="grant"),
    path("requests/<uuid:request_id>/group", groups.members, name="group"),
    path(
        "requests/<uuid:request_id>/approve-all",
        groups.decide_all,
        {"approved": True},
        name="approve-all",
    ),
    path(
        "requests/<uuid:request_id>/reject-all",
        groups.decide_all,
        {"approved": False},
        name="reject-all",
    ),
    path("requests/<uuid:request_id>/origins", origins.origins, name="origins"),
    path("requests/<uuid:request_id>/ask", questions.ask, name="ask"),
    path("requests/<uuid:request_id>/comment", together.comment, name="comment"),
    path("requests/<uuid:request_id>/hand-over", together.hand_over, name="hand-over"),
    path("requests/<uuid:request_id>/release", review.release, name="release"),
    path("requests/<uuid:request_id>/reveal", reveals.reveal, name="reveal"),
    path("requests/<uuid:request_id>/undo", timeline.undo, name="undo"),
    path("requests/<uuid:request_id>/stop", review.stop, name="stop"),
    path("requests/<uuid:request_id>/edit", review.edit, name="edit"),
    path("requests/<uuid:request_id>/rehearse", review.rehearse, name="rehearse"),
    path("requests/<uuid:request_id>/check", review.check, name="check"),
    path("requests/<uuid:request_id>/output", files.output, name="output"),
    path("requests/<uuid:request_id>/workspace/<int:index>", files.workspace_file, name="input"),
    path("requests/<uuid:request_id>/datasets/<int:index>", files.dataset_file, name="dataset"),
    path("requests/<uuid:request_id>/changes/<int:index>", files.changed_file, name="change"),
    path("requests/<uuid:request_id>/effects/", files.effects, name="effects"),
    path("requests/<uuid:request_id>/effects/<int:index>", files.effect, name="effect"),
    path(f"{_REHEARSAL}/output", files.output, name="output"),
    path(f"{_REHEARSAL}/changes/<int:index>", files.changed_file, name="change"),
    path("sessions/<uuid:session_id>/", timeline.timeline, name="session"),
    path("sessions/<uuid:session_id>/notebook", record.notebook, name="notebook"),
    path("sessions/<uuid:session_id>/end", timeline.end, name="end-session"),
    path("sessions/<uuid:session_id>/go-on", timeline.let_go_on, name="let-go-on"),
    path("audit/", audit.requests, name="audit"),
    path("audit/export", audit.export_requests, name="export"),
    path("audit/events/", audit.events, name="events"),
    path("audit/events/export", audit.export_events, name="export-events"),
    path("audit/oversight/", oversight.report, name="oversight"),
    path("audit/integrity/", integrity.integrity, name="integrity"),
    path("audit/integrity/checkpoint", integrity.checkpoint, name="checkpoint"),
    path("audit/packs/new", packs.make, name="make-pack"),
    path("audit/retention/", retention.overview, name="retention"),
    path("audit/retention/<str:name>", retention.change, name="change-retention"),
    path("requests/<uuid:request_id>/record", record.request_record, name="record"),
    path("requests/<uuid:request_id>/receipt", record.request_receipt, name="receipt"),
    path("requests/<uuid:request_id>/erase", retention.erase_request, name="erase"),
    path("sessions/<uuid:session_id>/receipt", record.session_receipt, name="session-receipt"),
    path("sessions/<uuid:session_id>/erase", retention.erase_session, name="erase-session"),
    path("admin/", admin.home, name="admin"),
    path("admin/<str:name>/", admin.team_page, name="team"),
    path("admin/<str:name>/policy/", policy.editor, name="policy"),
    path("account/", account.account, name="account"),
    path("account/two-step/", account.two_step, name="two-step"),
    path("sign-in/", local.sign_in, name="sign-in"),
    path("sign-in/second-step/", local.second_step, name="second-step"),
    path("sign-in/oidc/", oidc.start, name="oidc"),
    path("sign-in/oidc/callback/", oidc.callback, name="oidc-callback"),
    path("sign-out/", local.sign_out, name="sign-out"),
    path("healthz", monitors.healthz, name="healthz"),
    path("readyz", monitors.readyz, name="readyz"),
    path("metrics", monitors.metrics, name="metrics"),
    path("api/v1/", api.urls),
    path("mcp", endpoint.serve, name="mcp"),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
