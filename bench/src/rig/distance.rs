//! A database that is some way off.

use std::time::Duration;

use campanile_tests::Relay;
use sqlx::{Connection, MySqlConnection, PgConnection};
use tokio::time::Instant;

use super::report::percentile;
use super::stores::{Place, is_postgres};
use super::{Outcome, millis};

const PINGS: usize = 41;

/// The place as reached through a relay, whose delay is set so that a round trip takes `ms` in all.
pub async fn away(place: &Place, ms: f64) -> Outcome<(Relay, Place)> {
    let (relay, place) = place.relayed()?;
    let each_way = |ms: f64| Duration::try_from_secs_f64(ms / 2000.0);
    relay.delay(each_way(ms)?);
    let overshoot = round_trip_ms(&place).await? - ms;
    relay.delay(each_way((ms - overshoot).max(0.0))?);
    Ok((relay, place))
}

/// The median time of a ping. Without a server it is not a number.
pub async fn round_trip_ms(place: &Place) -> Outcome<f64> {
    match place {
        Place::Served(url) if is_postgres(url) => ping::<PgConnection>(url.as_str()).await,
        Place::Served(url) => ping::<MySqlConnection>(url.as_str()).await,
        _ => Ok(f64::NAN),
    }
}

async fn ping<C: Connection>(url: &str) -> Outcome<f64> {
    let (mut connection, mut times) = (C::connect(url).await?, Vec::new());
    for _ in 0..PINGS {
        let began = Instant::now();
        connection.ping().await?;
        times.push(millis(began.elapsed()));
    }
    connection.close().await?;
    Ok(percentile(&mut times, 50))
}
