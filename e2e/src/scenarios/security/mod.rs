//! What the chart's roles and NATS permissions refuse, and logins and certificates that change under a release.

mod bundled;
mod bus;
mod logins;
mod readiness;
mod roles;

use crate::suite::Scenario;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(logins::passwords_rotate_in_mid_canary),
        Scenario::new(logins::nkeys_and_certificates_rotate_in_mid_canary),
        Scenario::new(logins::credentials_files_rotate_in_mid_canary),
        Scenario::new(bundled::certificates_renew_in_mid_canary),
        Scenario::new(bundled::a_secret_of_the_users_is_not_made_an_authority),
        Scenario::new(bundled::a_number_of_nodes_that_loses_the_streams_is_refused),
        Scenario::new(readiness::ready_only_once_nats_has_accepted_the_login),
        Scenario::new(readiness::a_replica_that_never_reached_nats_leads_last),
        Scenario::new(bus::each_user_is_kept_to_its_subjects),
        Scenario::new(bus::no_service_speaks_for_another),
        Scenario::new(roles::each_service_is_kept_to_its_own),
    ]
}
