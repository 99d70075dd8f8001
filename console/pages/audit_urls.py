from django.urls import path

from console.pages import audit, integrity, oversight, record, retention

urlpatterns = [
    path("audit/", audit.requests, name="audit"),
    path("audit/export", audit.export_requests, name="export"),
    path("audit/events/", audit.events, name="events"),
    path("audit/events/export", audit.export_events, name="export-events"),
    path("audit/oversight/", oversight.report, name="oversight"),
    path("audit/integrity/", integrity.overview, name="integrity"),
    path("audit/integrity/checkpoint", integrity.checkpoint, name="checkpoint"),
    path("audit/retention/", retention.overview, name="retention"),
    path("audit/retention/<str:name>", retention.change, name="change-retention"),
    path("requests/<uuid:request_id>/record", record.request_record, name="record"),
    path("requests/<uuid:request_id>/receipt", record.request_receipt, name="receipt"),
    path("requests/<uuid:request_id>/erase", retention.erase_request, name="erase"),
    path("sessions/<uuid:session_id>/receipt", record.session_receipt, name="session-receipt"),
    path("sessions/<uuid:session_id>/erase", retention.erase_session, name="erase-session"),
]
