//! The vocabulary that policies and guardrails share: whom a rule selects, and what it can set.
//!
//! Each type is checked as it is read, so a value that exists is valid.

mod address;
mod audience;
mod consumer;
mod glob;
mod list;
mod mode;
mod port;
mod scope;
mod selector;

pub(crate) use address::{Address, AddressBook, IpFamily, Network};
pub(crate) use audience::{Audience, ExportTo};
pub(crate) use consumer::{Call, Consumer, Consumers};
pub(crate) use glob::Glob;
pub(crate) use list::NonEmpty;
pub use mode::Mode;
pub use port::Port;
pub(crate) use port::{Ports, Protocol, ServicePort, TargetPort};
pub(crate) use scope::Scope;
pub(crate) use selector::{
    KubeSelector, LabelSelector, Match, Operator, Requirement, Selector, Subject,
};
