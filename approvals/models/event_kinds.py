from django.db import models


class EventKind(models.TextChoices):
    """All that the record can hold: each kind as it is stored, and the sentence that tells it.

    A sentence can name the event's data, its content, and the words of `console/pages/story.py`.
    """

    SESSION_OPENED = "session.opened", "{actor} opened the session"
    SESSION_INPUTS_STORED = "session.inputs_stored", "{actor} sent the input files"
    SESSION_FILES_UPDATED = "session.files_updated", "{actor} sent newer files"
    SESSION_OUTLINED = (
        "session.outlined",
        "Inputs were marked confidential, and the agent was given their outline",
    )
    SESSION_UNDONE = "session.undone", "{actor} undid {runs}"
    SESSION_KERNEL_LOST = "session.kernel_lost", "The kernel's state was lost, because {loss}"
    SESSION_ENDED = "session.ended", "The session ended"
    SESSION_HALT_LIFTED = "session.halt_lifted", "{actor} let an agent go on in a new session"
    REQUEST_SUBMITTED = "request.submitted", "{actor} asked to run code"
    REQUEST_JUDGED = "request.judged", "The policy {verdict}"
    REQUEST_APPROVED = "request.approved", "{actor} approved it{with_others}"
    REQUEST_REJECTED = "request.rejected", "{actor} rejected it{with_others}"
    REQUEST_CLOSED = "request.closed", "{status}, so the code did not run"
    REQUEST_EDITED = "request.edited", "{actor} edited the code"
    REQUEST_ESCALATED = "request.escalated", "Nobody had decided, so it was escalated"
    REQUEST_ASKED = "request.asked", "{actor} asked the agent a question, and nothing ran"
    REQUEST_REPLIED = "request.replied", "{actor} replied to the question"
    REQUEST_COMMENTED = "request.commented", "{actor} left a comment"
    REQUEST_HANDED_OVER = "request.handed_over", "{actor} handed it over to {colleague}"
    GROUP_DECIDED = "group.decided", "{actor} {decided} {members} with the same code at once"
    STANDING_GRANTED = "standing.granted", "{actor} gave standing approval {standing}, {scope}"
    STANDING_ENDED = "standing.ended", "Standing approval {standing} {fate}"
    REHEARSAL_REQUESTED = "rehearsal.requested", "{actor} rehearsed it in a throwaway sandbox"
    REHEARSAL_ENDED = "rehearsal.ended", "The rehearsal ended{exit}"
    SPOT_CHECK_DRAWN = "spot_check.drawn", "It was drawn for a spot check"
    SPOT_CHECK_PASSED = "spot_check.passed", "{actor} checked it and found it fine"
    SPOT_CHECK_FLAGGED = "spot_check.flagged", "{actor} checked it, and says that it needed review"
    SAVED_REASON_ADDED = "saved_reason.added", "{actor} saved a reason"
    SAVED_REASON_REMOVED = "saved_reason.removed", "{actor} removed a saved reason"
    DESTINATION_ADDED = "destination.added", "{actor} added the notification destination {name}"
    DESTINATION_REMOVED = (
        "destination.removed",
        "{actor} removed the notification destination {name}",
    )
    EXECUTION_QUEUED = "execution.queued", "{actor} used the approval"
    EXECUTION_STARTED = "execution.started", "The runner started the code"
    EXECUTION_STOP_REQUESTED = "execution.stop_requested", "{actor} asked to stop it"
    EXECUTION_ENDED = "execution.ended", "{status}{exit}"
    RESULT_HELD = "result.held", "The policy held its {held}"
    RESULT_ESCALATED = "result.escalated", "Nobody had decided on its {held}, so it was escalated"
    RESULT_RELEASED = "result.released", "{actor} released its {held}{struck}"
    RESULT_DISCARDED = "result.discarded", "{actor} discarded its {held}"
    RESULT_CLOSED = "result.closed", "The console discarded its {held}"
    ANSWER_GIVEN = "answer.given", "The agent was given its answer{tally}"
    VALUES_REVEALED = "values.revealed", "{actor} revealed {revealed}"
    TEAM_CREATED = "team.created", "{actor} created the team {name}"
    TEAM_ADOPTED = "team.adopted", "{actor} adopted the team"
    TEAM_PAUSED = "team.paused", "{actor} paused the team"
    TEAM_RESUMED = "team.resumed", "{actor} resumed the team"
    USER_CREATED = "user.created", "{actor} added the user {name}"
    USER_ROLE_SET = "user.role_set", "{actor} set the role of {name} to {role}"
    USER_ENABLED = "user.enabled", "{actor} enabled {name}"
    USER_DISABLED = "user.disabled", "{actor} disabled {name}"
    USER_PASSWORD_SET = "user.password_set", "{actor} set the password of {name}"
    USER_SIGNED_IN = "user.signed_in", "{name} signed in {means}"
    USER_SIGN_IN_FAILED = "user.sign_in_failed", "Signing in as {name} failed {times}"
    USER_CODE_REFUSED = (
        "user.code_refused",
        "The right password for {name} came with a wrong code {times}",
    )
    USER_SIGN_IN_REFUSED = (
        "user.sign_in_refused",
        "Single sign-on as {name} was turned away {times}",
    )
    USER_TOTP_SET_UP = "user.totp_set_up", "{name} set up two-step sign-in"
    USER_TOTP_REMOVED = "user.totp_removed", "{actor} removed the two-step sign-in of {name}"
    USER_RECOVERY_CODES_RENEWED = "user.recovery_codes_renewed", "{name} took new recovery codes"
    TEAM_TOTP_REQUIRED = "team.totp_required", "{actor} required two-step sign-in"
    TEAM_TOTP_OPTIONAL = "team.totp_optional", "{actor} made two-step sign-in optional"
    TOKEN_CREATED = "token.created", "{actor} created the {role} token {name}"
    TOKEN_REVOKED = "token.revoked", "{actor} revoked the token {name}"
    TOKEN_EXPIRED = "token.expired", "The token {name} expired"
    TOKEN_LIMITED = "token.limited", "{actor} set the limits of the token {name}"
    POLICY_ADOPTED = "policy.adopted", "{actor} adopted the policy {name} as version {version}"
    PROFILE_DEFINED = "profile.defined", "{actor} defined the profile {name}"
    PROFILE_ALLOWED = "profile.allowed", "{actor} allowed the profile {name}"
    PROFILE_DISALLOWED = "profile.disallowed", "{actor} disallowed the profile {name}"
    PROFILE_WALL_WAIVED = (
        "profile.wall_waived",
        "{actor} waived the wall {wall} of the profile {name}",
    )
    PROFILE_WALL_REQUIRED = (
        "profile.wall_required",
        "{actor} again required the wall {wall} of the profile {name}",
    )
    PROFILE_SELF_TESTED = "profile.self_tested", "The profile {name} {result} its self-test"
    DATASET_VERSION_ADDED = "dataset.version_added", "{actor} added a version of the dataset {name}"
    DATASET_GRANTED = "dataset.granted", "{actor} let the team read the dataset {name}"
    DATASET_REVOKED = "dataset.revoked", "{actor} stopped the team from reading the dataset {name}"
    DATASET_MARKED = "dataset.marked", "{actor} made the dataset {name} confidential"
    DATASET_UNMARKED = "dataset.unmarked", "{actor} made the dataset {name} no longer confidential"
    DATASET_PRUNED = "dataset.pruned", "{actor} removed older versions of the dataset {name}"
    DATASET_REMOVED = "dataset.removed", "{actor} removed the dataset {name}"
    BACKUP_MADE = "backup.made", "{actor} made a backup"
    BACKUP_RESTORED = "backup.restored", "{actor} restored the console from a backup"
    KEY_ADOPTED = "key.adopted", "A new key began to sign the record"
    RECEIPT_ISSUED = "receipt.issued", "{actor} took a receipt"
    PACK_ISSUED = "pack.issued", "{actor} made an evidence pack"
    PACK_DOWNLOADED = "pack.downloaded", "{actor} downloaded an evidence pack"
    TEAM_TALLIED = "team.tallied", "The console tallied the team's events"
    RECORD_EXPORTED = "record.exported", "{actor} exported {rows} as {format}"
    FILE_NOTEBOOK_EXPORTED = "file.notebook_exported", "{actor} exported a session as a notebook"
    FILE_DOWNLOADED = "file.downloaded", "{actor} downloaded {part}"
    RETENTION_SET = "retention.set", "{actor} set the team to keep content {period}"
    HOLD_PLACED = "hold.placed", "{actor} placed a legal hold"
    HOLD_LIFTED = "hold.lifted", "{actor} lifted the legal hold"
    CONTENT_ERASED = "content.erased", "{actor} erased the content"
