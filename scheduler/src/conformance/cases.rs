/// Calls a macro with its given arguments, followed by the names of all cases.
///
/// A case that is missing here is reported as dead code.
#[doc(hidden)]
#[macro_export]
macro_rules! with_conformance_cases {
    ($($callback:ident)::+ ! { $($arguments:tt)* }) => {
        $($callback)::+! {
            $($arguments)*
            records {
                an_inserted_record_is_read_back_whole
                get_leaves_out_what_does_not_exist
                every_read_tells_the_time_in_whole_microseconds
                an_update_replaces_every_field
                a_spec_is_kept_unless_respecified
                a_deleted_record_leaves_nothing_to_its_successor
                versions_have_64_bits_and_no_order
                all_fifteen_flags_are_kept
                every_space_has_keys_of_its_own
                keys_are_exact
                keys_and_queue_names_may_have_512_bytes
                bodies_are_any_bytes
            }
            commits {
                every_kind_of_change_goes_in_one_commit
                an_empty_commit_succeeds
                an_unmet_expectation_conflicts
                expectations_are_checked_when_nothing_is_written
                inserting_a_taken_key_conflicts
                updating_another_version_or_nothing_conflicts
                deleting_another_version_or_nothing_conflicts
                removing_a_missing_page_conflicts
                adding_a_page_under_a_taken_id_conflicts
                one_of_racing_commits_wins
                a_read_never_sees_half_a_commit
                a_transaction_dropped_at_any_point_writes_all_or_nothing
            }
            locks {
                a_waiting_read_sees_what_the_holder_wrote
                a_skipping_read_leaves_out_only_what_is_held
                a_waiting_read_sees_a_new_spec_and_misses_what_was_deleted
                a_commit_cannot_overwrite_what_another_holds
                an_expectation_is_met_by_a_record_that_another_holds
                dropping_a_transaction_releases_its_locks
                a_waiter_that_gives_up_leaves_nothing_locked
                unlocked_reads_do_not_wait_for_a_holder
                unlocked_reads_block_nobody_and_see_each_new_commit
                locks_taken_in_opposite_orders_end_in_a_conflict_at_worst
                no_update_is_lost
                racing_claimers_never_get_the_same_record
            }
            queues {
                a_queue_is_read_earliest_first_whatever_the_space
                bounds_are_inclusive_to_the_microsecond
                a_limit_keeps_the_earliest
                records_may_share_an_instant
                any_instant_is_a_place
                an_update_moves_keeps_or_clears_a_place
                queue_names_are_exact
                heads_are_the_earliest_places_of_ready_queues
                heads_cover_thousands_of_queues
            }
            scans {
                keys_come_in_byte_order_up_to_the_limit
                a_prefix_is_literal
                containing_is_literal
                after_is_exclusive_and_need_not_exist
                flags_must_be_all_set_and_all_clear
                conditions_combine
                scans_and_counts_follow_updates_and_deletes
            }
            pages {
                a_page_is_read_back_whole
                pages_are_ordered_by_instant_and_then_serial
                bounds_are_inclusive_and_compare_whole_ids
                a_job_hash_and_trouble_select_pages
                sources_and_covered_time_select_pages
                every_fingerprint_must_occur_at_some_offset
                held_pages_are_passed_over_until_released
                a_page_may_be_replaced_in_one_commit
            }
            namespaces {
                reads_and_writes_stay_in_their_namespace
                a_commit_is_not_satisfied_by_another_namespace
                a_name_may_look_like_a_path_or_have_64_characters
            }
            presence {
                its_transactions_work_in_its_namespace_after_any_ending
                open_transactions_do_not_starve_it
                liveness_is_exact_or_needs_no_other_runtime
                one_who_is_no_node_sees_attendance_where_it_is_exact
                a_wake_reaches_every_waiting_node
                wakes_between_two_calls_are_not_lost
                a_commit_that_writes_nothing_still_wakes
                a_wake_may_name_thousands_of_places
                a_wake_names_no_place_of_another_namespace
            }
            sizes {
                thousands_of_records_go_in_one_call
                a_conflict_in_the_last_of_thousands_undoes_the_rest
                thousands_of_pages_go_in_one_call
                a_spec_may_have_8_mib
                a_state_may_have_8_mib
                a_body_may_have_both_parts_at_their_largest
                one_commit_may_hold_many_large_values
            }
            triggers {
                every_kind_of_schedule_fires_once_per_occurrence_on_two_nodes
                a_fire_comes_by_itself_and_never_early
                jitter_puts_a_fire_off_and_leaves_its_instant
                a_triggers_arguments_are_laid_over_the_jobs
                a_fixed_delay_counts_from_the_end_of_each_run
                a_fixed_delay_goes_on_after_a_fire_that_did_not_run
                state_is_carried_to_the_next_run_also_after_a_failure_and_a_restart
                a_handler_ends_its_own_trigger_until_that_gets_another_schedule
                an_every_node_trigger_runs_on_each_node_and_alone_on_each
                an_every_node_occurrence_is_never_made_up_or_taken_over
            }
            misfires {
                each_policy_does_its_own_thing_after_downtime
                each_policy_does_its_own_thing_in_service
                within_the_threshold_the_latest_runs_unless_each_counts
                time_behind_the_jobs_own_run_is_not_lateness
                an_interval_may_restart_from_now_as_in_quartz
                a_one_shot_long_past_runs_if_added_and_not_if_declared
            }
            overlap {
                a_waiting_fire_holds_no_slot_and_starts_when_the_run_ends
                a_job_runs_alone_whichever_trigger_or_node_starts_it
                waiting_fires_start_in_order_of_their_instants
                skip_drops_and_records_what_falls_in_a_run
                skip_drops_a_fire_that_is_first_looked_at_after_the_run
                skip_judges_a_jittered_fire_by_when_it_is_due
                replace_cancels_the_run_and_waits_for_its_end_even_with_no_slot_free
                allow_lets_runs_go_side_by_side
                a_snoozed_fire_neither_replaces_a_newer_one_nor_is_skipped
                a_job_that_is_deleted_and_added_again_still_runs_alone
            }
            order {
                a_node_runs_no_more_than_its_slots
                scheduled_fires_go_by_instant_and_then_priority
                the_backlog_goes_by_priority_and_then_instant
                a_backlog_leaves_a_quarter_of_the_slots_to_scheduled_fires
                a_flood_of_fires_leaves_a_quarter_of_the_slots_to_the_backlog
                catching_up_starves_no_other_trigger
                a_single_late_fire_does_not_wait_behind_a_backlog
            }
            declarations {
                declaring_again_keeps_the_phase_and_the_missed_fire
                a_finished_trigger_stays_finished_when_declared_again
                a_removed_line_fires_only_on_old_nodes_and_is_then_orphaned
                a_trigger_whose_node_is_down_waits_for_it
                prune_deletes_orphans_and_nothing_else
                of_differing_declarations_the_latest_is_in_force_while_its_node_lives
                a_reload_adds_and_orphans_without_disturbing_a_run
                an_operator_cannot_change_what_a_live_node_declares
                all_mistakes_are_reported_together_and_nothing_is_stored
                namespaces_share_no_keys_pauses_or_nodes
                nodes_whose_machines_imply_different_zones_do_not_mix
                a_reload_into_another_zone_is_refused_only_while_a_peer_differs
            }
            edits {
                a_taken_key_is_an_error_unless_replacing_is_asked_for
                a_changed_schedule_counts_from_now_and_keeps_what_was_due
                a_fire_that_waits_behind_a_run_survives_an_edit
                an_edit_repeats_no_instant_and_a_new_option_keeps_the_phase
                a_job_goes_with_its_trigger_unless_it_was_stored_for_itself
                deleting_a_job_takes_its_triggers_and_waiting_starts_and_lets_its_run_end
                stored_next_fires_follow_newer_zone_data
                an_unreadable_record_is_kept_delays_nothing_and_fires_once_mended
            }
            calendars {
                a_chain_of_calendars_drops_what_any_of_them_excludes
                changing_a_calendar_or_its_base_moves_next_fires_at_once
                a_one_shot_obeys_a_change_of_its_calendar
                a_redeclared_calendar_moves_its_triggers
                a_calendar_in_use_cannot_be_deleted
            }
            pauses {
                each_scope_covers_its_own_and_what_is_added_later
                resuming_makes_up_nothing
                a_pause_ends_by_itself_at_its_expiry
                a_pause_that_no_node_saw_still_counts
                one_shots_and_enqueued_jobs_that_fell_due_run_after_a_pause
                pauses_of_different_scopes_are_independent
                a_pause_survives_restarts_and_edits_with_its_reason
                a_pause_leaves_a_run_alone_and_holds_its_retry
                a_fixed_delay_goes_on_after_a_pause
                a_pause_covers_a_jittered_fire_by_when_it_is_due
                a_second_pause_extends_the_first_and_replaces_it_only_when_asked
                what_was_missed_before_a_pause_follows_its_misfire_policy
                pauses_that_nobody_looked_at_drop_only_their_own_occurrences
                a_fire_that_waits_for_a_slot_outlasts_a_pause
                an_edit_during_a_pause_keeps_what_was_due_before_it
                an_export_keeps_what_was_due_before_a_pause_and_no_more
                a_manual_start_obeys_a_pause_once_it_has_begun_or_the_pause_is_renewed
            }
            placement {
                a_kind_waits_for_a_node_that_knows_it_also_by_a_former_name
                a_job_that_requires_a_tag_runs_only_where_that_is
                a_job_that_is_given_another_kind_goes_to_other_nodes_with_all_its_triggers
                a_local_job_runs_only_where_it_is_declared_and_takes_no_arguments
                a_groups_limit_holds_across_the_cluster_and_delays_no_other_group
                a_declared_limit_per_node_also_covers_what_was_queued_before
            }
            limits {
                a_keys_limit_holds_for_each_value_and_can_be_changed_in_use
                the_jobs_of_a_key_start_in_the_order_in_which_they_were_enqueued
                a_retry_holds_back_those_behind_it_only_in_strict_order
                a_line_goes_on_past_what_is_cancelled_or_paused_and_keeps_its_order
                a_rate_holds_across_the_cluster_for_a_group_a_kind_and_a_key
                a_handler_holds_a_rate_for_everyone
                jobs_under_several_limits_obey_each_and_all_run
            }
            debounce {
                the_latest_arguments_win_and_the_start_moves_up_to_the_longest_wait
                replacing_a_waiting_job_can_keep_its_start
                calls_during_a_run_leave_one_successor_and_no_stale_retry
                a_unique_key_holds_for_the_window_that_was_chosen
            }
            checkpoints {
                a_checkpoint_is_stored_at_once_and_only_while_its_run_holds_the_job
            }
            many {
                a_kinds_pause_covers_its_jobs_in_every_group
                the_waiting_jobs_that_match_are_cancelled_or_given_another_priority
            }
            control {
                run_now_takes_other_arguments_waits_its_turn_and_leaves_the_schedule
                a_cancelled_run_holds_its_job_until_it_ends_and_is_not_retried
                a_node_on_standby_claims_nothing_and_finishes_its_runs
                a_drained_node_stops_when_its_runs_have_ended_however_long_they_take
                reanchoring_brings_triggers_back_and_repeats_no_instant_unless_asked
            }
            backfills {
                a_backfill_runs_what_its_preview_lists_in_order_also_when_paused
                cancelling_a_job_ends_its_backfill_and_leaves_its_trigger
                a_previewed_backfill_runs_what_was_shown_or_nothing
                a_backfill_keeps_its_occurrences_when_their_calendar_changes
                a_backfill_costs_a_job_that_waits_no_fire
                a_backfill_costs_a_job_that_skips_no_fire
                a_backfill_and_a_job_that_replaces_cancel_no_run
                a_run_that_a_backfill_delayed_is_still_replaced_or_skipped_past_in_its_time
            }
            shutdown {
                a_stop_signals_claims_no_more_and_lets_runs_finish
                at_the_deadline_a_run_is_handed_back_ahead_of_waiting_fires
                a_run_that_is_not_to_be_rerun_is_recorded_as_interrupted
            }
            failures {
                a_panic_is_a_failed_run_and_a_scheduled_job_is_not_retried
                a_timed_out_run_holds_its_job_until_it_ends_and_counts_as_a_failure
                retries_back_off_survive_a_restart_and_end_in_a_dead_letter
                a_retry_goes_before_a_waiting_fire_and_is_not_merged_with_it
                a_snooze_uses_no_attempt
                giving_up_makes_dead_letters_at_once_which_are_settled_in_bulk
                a_failure_for_good_raises_one_alert
                a_job_that_goes_too_long_without_a_success_raises_an_alert
            }
            enqueued {
                a_job_runs_now_after_a_delay_or_at_an_instant
                each_of_many_jobs_runs_once_on_two_nodes
                a_caller_awaits_a_result_or_cancels
                a_unique_key_is_held_until_a_day_after_its_job_ends
                a_unique_key_belongs_to_one_kind_and_follows_it_when_renamed
                a_cancel_frees_a_unique_key_once_the_run_has_ended
                a_unique_key_that_names_no_kind_holds_for_its_jobs_own
                floats_in_arguments_and_results_arrive_exactly
                a_continuation_starts_when_the_job_it_follows_has_succeeded
                cancelling_a_job_cancels_the_whole_chain_that_follows_it
                jobs_with_one_exclusive_key_take_turns_by_priority
                an_exclusive_key_passes_over_a_waiter_that_cannot_take_it
                oversized_arguments_are_refused_and_the_largest_allowed_arrive
                arguments_that_do_not_decode_are_retried_until_a_node_can_read_them
                a_kinds_options_hold_for_jobs_that_only_name_it
                a_kinds_options_reach_jobs_that_were_stored_before_any_node_knew_it
            }
            followers {
                a_job_waits_for_all_that_it_follows_and_reads_their_results
                many_to_one_to_many_each_start_once_and_in_order_on_two_nodes
                a_follower_outwaits_a_dead_letter_and_is_cancelled_with_any_other
                a_cancel_reaches_the_end_of_a_long_chain
                a_result_outlasts_its_history_for_as_long_as_a_follower_needs_it
            }
            batches {
                one_job_follows_the_success_of_many_and_another_their_end
                a_batch_is_stored_whole_or_not_at_all_and_an_empty_one_is_complete
                a_batch_does_not_end_while_it_is_open_or_a_member_adds_to_it
                a_batch_follows_another_or_is_part_of_it
                cancelling_a_batch_ends_its_members_and_what_follows_its_success
                a_batch_with_a_discarded_member_ends_as_cancelled
                a_pause_holds_the_members_of_a_batch_and_of_those_within_it
                a_member_that_would_wait_for_its_own_batch_is_refused
                a_batch_that_was_left_open_fails_the_verdict_after_a_day
                a_batch_goes_after_a_week_and_its_successor_hears_nothing_meant_for_it
            }
            pipelines {
                a_step_runs_once_for_each_instant_and_is_never_joined_with_another
                a_failed_step_is_named_and_running_it_again_lets_the_rest_go_on
                a_steps_dead_letter_is_retried_or_run_again_but_not_both
                a_root_that_is_run_again_after_a_backfill_repeats_no_attempt
                a_failed_root_goes_on_when_it_is_run_again_or_backfilled
                a_run_by_hand_and_a_backfill_carry_on_downstream
                what_is_skipped_skips_its_followers_and_history_says_so
                a_clean_up_runs_once_when_nothing_before_it_is_active
                what_waits_too_long_or_is_cancelled_is_skipped_and_nothing_piles_up
                a_deploy_that_changes_the_graph_strands_nothing
                steps_are_recorded_as_skipped_if_their_root_is_replaced_while_it_runs
                only_a_node_defines_a_pipeline_and_an_import_keeps_it
            }
            history {
                old_history_goes_but_for_each_recurring_jobs_last_twenty
                history_is_cut_to_its_count_oldest_first
                the_noisiest_job_is_trimmed_first
                one_shots_go_with_their_history_and_what_decides_behaviour_stays
            }
        }
    };
}
