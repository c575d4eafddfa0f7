//! What the OpenAPI document says besides what the routes say of themselves.

use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::problem::{PROBLEM_JSON, Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "campanile", description = "Lists and controls the work of one namespace."),
    // Relative to the document, so that it holds wherever the router is mounted.
    servers((url = "..")),
    security(("token" = [])),
    components(schemas(
        Problem,
        campanile::Outcome,
        campanile::inspect::JobOrigin,
        campanile::inspect::JobState,
        campanile::inspect::TriggerState,
    ))
)]
struct Outline;

pub(super) fn outline() -> utoipa::openapi::OpenApi {
    Outline::openapi()
}

/// The document as JSON, with what holds for all routes alike: the token, errors and paging.
pub(super) fn complete(described: utoipa::openapi::OpenApi) -> String {
    let mut document = json!(described);
    let components = &mut document["components"];
    components["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    components["responses"]["Problem"] = json!({
        "description": "Why the request failed.",
        "content": { PROBLEM_JSON: { "schema": { "$ref": "#/components/schemas/Problem" } } },
    });
    for operation in values(&mut document["paths"]).flat_map(values) {
        let mut parameters = operation["parameters"].as_array().into_iter().flatten();
        let paged = parameters.any(|parameter| parameter["name"] == "cursor");
        let responses = &mut operation["responses"];
        for (status, response) in responses.as_object_mut().into_iter().flatten() {
            // OpenAPI wants every response described. Most need only the meaning of their status.
            if response["description"].as_str().is_none_or(str::is_empty) {
                response["description"] = meaning(status).into();
            }
        }
        for class in ["4XX", "5XX"] {
            responses[class] = json!({ "$ref": "#/components/responses/Problem" });
        }
        if paged {
            responses["200"]["headers"]["Link"] = json!({
                "description": "`<URL>; rel=\"next\"` if more may follow, even after a short page.",
                "schema": { "type": "string" },
            });
        }
    }
    drop_signed_formats(&mut document);
    document.to_string()
}

fn meaning(status: &str) -> &'static str {
    match status {
        "201" => "It was stored.",
        "202" => "It was asked for, and a node will take it up.",
        "204" => "It was done.",
        _ => "The result.",
    }
}

/// utoipa calls a `u32` an `int32`, which would rule out the upper half of its range.
fn drop_signed_formats(value: &mut Value) {
    match value {
        Value::Object(schema) => {
            if schema.get("minimum").is_some_and(|least| least == 0) {
                schema.remove("format");
            }
            schema.values_mut().for_each(drop_signed_formats);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_signed_formats),
        _ => {}
    }
}

fn values(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(|object| object.values_mut())
}
