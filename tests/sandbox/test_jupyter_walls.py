"""The sandbox's own wall tests, with each Python block a cell of an ipykernel."""

# ruff: noqa: F401

import pytest

from tests.sandbox.driver import python
from tests.sandbox.test_isolation import (
    careless_image,
    host_address,
    test_a_setuid_program_gains_nothing,
    test_code_cannot_make_a_user_namespace_on_the_hosts_kernel,
    test_code_cannot_reach_a_listener_on_the_host,
    test_no_process_is_root_or_holds_a_capability,
    test_one_session_cannot_see_anothers_files_or_processes,
    test_only_the_scratch_folders_can_be_written,
    test_output_is_not_copied_to_the_engines_log,
    test_there_is_no_docker_socket,
)
from tests.sandbox.test_jupyter import sandbox_backend
from tests.sandbox.test_limits import (
    test_a_file_cannot_grow_past_its_limit,
    test_a_flood_of_files_is_refused,
    test_a_flood_of_output_keeps_its_head_and_tail,
    test_a_flood_of_processes_is_cut_off,
    test_a_full_workspace_says_so_and_keeps_the_old_files,
    test_a_memory_hog_is_killed_and_told_the_limit,
    test_busy_code_gets_only_its_share_of_a_core,
    test_endless_output_does_not_outrun_the_timeout,
    test_filling_memory_with_files_is_also_out_of_memory,
    test_no_folder_takes_more_than_its_cap,
    test_open_files_are_capped_and_the_cap_cannot_be_raised,
)
from tests.sandbox.test_supervisor import (
    test_a_detached_child_does_not_outlive_its_run,
    test_a_sandbox_that_would_pass_something_on_is_discarded,
    test_a_stop_ends_the_run_and_keeps_what_it_had_done,
    test_code_cannot_report_a_success_of_its_own,
    test_code_cannot_trace_the_supervisor_or_meet_it_again,
    test_killing_every_process_in_reach_leaves_a_working_session,
    test_only_the_workspace_carries_over_and_the_model_is_told,
    test_stopping_the_supervisor_does_not_outlast_the_timeout,
)
from tests.sandbox.waiting import wait_until

pytestmark = pytest.mark.slow


def test_the_kernel_has_no_more_environment_than_a_script(box):
    assert box.output_of(python("import os; print(*sorted(os.environ))")) == "HOME LANG PATH"


def test_a_frozen_kernel_ends_when_its_stream_closes(open_session, engine, monkeypatch):
    session = open_session()
    session.output_of(python("x = 1"))
    # As when the console is killed: the stream ends, and nobody asks for a removal.
    monkeypatch.setattr("sandbox.backends.docker.stream.remove", lambda container: None)

    session.close()

    wait_until(lambda: not session.containers(engine))
