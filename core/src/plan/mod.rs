//! The plan: what must change in a cluster for its mesh to act on the decisions.
//!
//! A [`Goal`] is all that exportgate wants to have written for one Service. It follows from the
//! decision alone, and decisions ignore what exportgate wrote, so reaching a goal never moves it.
//! A [`Change`] is a step from the objects as they stand to the goal. `render` takes those steps on
//! manifests, and the controller against an API server.

mod change;
mod goal;
mod hold;
mod live;
mod render;
mod replacement;
mod service_settings;
mod status;

pub use change::{Action, Change, Outcome, Patch};
pub(crate) use goal::Goal;
pub(crate) use hold::Holds;
pub use live::{Pending, Planner, Survey};
pub use render::{RenderedChange, Rendering};
pub use service_settings::ServiceSettings;
pub use status::{Condition, RuleStatus, Violation};
