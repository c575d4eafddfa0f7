//! What a program that embeds a node relies on, with the real engine on the memory store.

mod alerts;
mod every_node;
mod health;
mod kit;
mod listeners;
mod measuring;
mod middleware;
mod services;
mod support;
