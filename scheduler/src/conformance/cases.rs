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
                a_shelf_and_trouble_select_pages
                every_mark_must_occur_at_some_offset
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
        }
    };
}
