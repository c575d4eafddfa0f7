//! PostgreSQL's schemas: no store is adopted or created by accident.

use campanile_tests::{Backend, Server};

use super::*;

fn along(database: &Database, path: &str) -> String {
    format!("{}?options=-csearch_path%3D{path}", database.url())
}

#[tokio::test]
async fn a_store_further_down_the_path_is_neither_adopted_nor_doubled() {
    let database = Backend::Postgres.database().await;
    let public = connect(&database).await;
    let absent = refusal(SqlStore::connect(along(&database, "jobs,public")).await);
    assert!(absent.contains("does not exist, or this user lacks USAGE"), "{absent}");

    database.execute("CREATE SCHEMA jobs").await;
    let both = along(&database, "jobs,public");
    for refused in [SqlStore::connect(&both).await, SqlStore::open(&both).await] {
        let message = refusal(refused);
        assert!(message.contains("search_path%3Dpublic") && message.contains("search_path%3Djobs"));
    }
    assert_eq!(public.describe().await.unwrap().other_stores, [""; 0]);

    insert(&SqlStore::connect(along(&database, "jobs")).await.unwrap(), "a").await.unwrap();
    let jobs = SqlStore::open(both).await.unwrap();
    for (store, schema, other) in [(jobs, "jobs", "public"), (public, "public", "jobs")] {
        let found = store.describe().await.unwrap();
        assert_eq!(
            (found.schema.unwrap(), found.other_stores),
            (schema.into(), vec![other.into()])
        );
        assert_eq!(holds(&store, "a").await, Ok(schema == "jobs"));
    }
}

#[tokio::test]
async fn a_node_makes_no_store_beside_the_one_in_its_owners_schema() {
    let server = Server::private(Backend::Postgres).await;
    let database = server.database().await;
    let roles = "CREATE USER owner; CREATE SCHEMA AUTHORIZATION owner; \
        CREATE USER node; GRANT ALL ON SCHEMA public TO node";
    database.execute(roles).await;
    let of = |user: &str, url: String| url.replace("postgres@", &format!("{user}@"));
    SqlStore::connect(of("owner", database.url())).await.unwrap();

    let message = refusal(SqlStore::connect(of("node", database.url())).await);
    assert!(message.contains("there is a store in the schema owner"), "{message}");
    let advised = of("node", along(&database, "owner,public"));
    assert!(refusal(SqlStore::connect(&advised).await).contains("lacks USAGE"));
    let grant = "GRANT USAGE ON SCHEMA owner TO node; \
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA owner TO node";
    database.execute(grant).await;
    let found = SqlStore::connect(advised).await.unwrap().describe().await.unwrap();
    assert_eq!((found.schema.as_deref(), found.other_stores.len()), (Some("owner"), 0));
}
