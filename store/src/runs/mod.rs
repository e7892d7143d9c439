//! Decides which run each record belongs to. The answer depends on which records there are, and never on their order.
//!
//! Most traces lie whole in the run that their best anchor names. [`trace`] splits those that do not, and [`session`]
//! cuts sessions and conversations. Both take more than one run to decide, so each row stores the outcome as its
//! [`Filing`](crate::filing::Filing), and a run can be read and derived by itself. [`clock`] says when a record happened.

pub(crate) mod clock;
pub(crate) mod hashed_ids;
pub(crate) mod session;
pub(crate) mod trace;

use crate::row::Row;

/// Puts the new rows in their runs. `rows` must hold their traces and sessions whole, and must have been through
/// `keep_each_once`.
pub(crate) fn file_whole(rows: &mut [Row]) {
    trace::split_by_run_id(rows);
    let pieces = trace::pieces(rows);
    let changes = session::changes(pieces.iter().filter(|piece| piece.is_new));
    let windows = changes.keys().map(|id| session::Window::whole(id));
    session::cut(rows, &pieces, windows);
}
