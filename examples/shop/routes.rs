use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use campanile::{Health, Scheduler};
use serde::Deserialize;

use crate::Shop;
use crate::jobs::Receipt;

/// The most that the pretend card service accepts.
const CARD_LIMIT: i32 = 10_000;

pub fn router(shop: Shop, scheduler: Scheduler) -> Router {
    let probe = |passes: fn(&Health) -> bool| {
        get(move |State((_, scheduler)): State<(Shop, Scheduler)>| async move {
            let health = scheduler.health();
            let status =
                if passes(&health) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
            (status, Json(health))
        })
    };
    Router::new()
        .route("/orders", post(order))
        .route("/healthz", probe(|health| health.live))
        .route("/readyz", probe(|health| health.ready))
        .with_state((shop, scheduler))
}

#[derive(Deserialize)]
struct Order {
    email: String,
    cents: i32,
}

async fn order(
    State((shop, scheduler)): State<(Shop, Scheduler)>,
    Json(Order { email, cents }): Json<Order>,
) -> Result<(StatusCode, Json<i64>), StatusCode> {
    let mut tx = shop.pool.begin().await.map_err(failed)?;
    let order =
        sqlx::query_scalar("INSERT INTO orders (email, cents) VALUES ($1, $2) RETURNING id")
            .bind(&email)
            .bind(cents)
            .fetch_one(&mut *tx)
            .await
            .map_err(failed)?;
    let receipt = Receipt { order, email };
    shop.store.enqueue_in(&mut tx, scheduler.client(), receipt).await.map_err(failed)?;
    if !(1..=CARD_LIMIT).contains(&cents) {
        // Dropping the transaction takes back the order and its job alike.
        return Err(StatusCode::PAYMENT_REQUIRED);
    }
    tx.commit().await.map_err(failed)?;
    Ok((StatusCode::CREATED, Json(order)))
}

fn failed(error: impl std::fmt::Display) -> StatusCode {
    eprintln!("an order failed: {error}");
    StatusCode::INTERNAL_SERVER_ERROR
}
