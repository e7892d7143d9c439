//! End-to-end tests of the real binary.

mod advice;
mod api;
mod cases;
mod cluster;
mod command_line;
mod dashboards;
mod demo;
mod doctor;
mod gates;
mod import;
mod labels;
mod layers;
mod manual;
mod mcp;
mod page;
mod privacy;
mod proxy;
mod reading;
mod serve;
mod storage;
mod support;
mod teams;
