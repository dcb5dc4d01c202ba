//! Consecutive steps of an executable. HIP's graphs cannot launch cooperatively, so such a kernel lies between two segments.

use super::Work;
use super::segment::{self, Segment};
use crate::prelude::*;

pub struct Member {
    pub work: Arc<Work>,
    /// The positions of the earlier members that it waits for.
    pub after: Vec<usize>,
    pub is_cooperative: bool,
}

/// Each run has the position of its first member. They follow one another.
pub struct Part(Vec<(usize, Run)>);

enum Run {
    Segment(Segment),
    Cooperative(Arc<Work>),
}

impl Part {
    /// The device must be selected.
    pub fn build(members: &[Member]) -> Result<Self> {
        let (mut runs, mut start) = (Vec::new(), 0);
        for members in members.chunk_by(|one, next| !one.is_cooperative && !next.is_cooperative) {
            let within = |member: &Member| member.after.iter().filter_map(|it| it.checked_sub(start)).collect();
            let run = match members[0].work.kernel().filter(|_| members[0].is_cooperative) {
                Some(kernel) => kernel.check_cooperative().map(|()| Run::Cooperative(members[0].work.clone())),
                None => {
                    Segment::build(members.iter().map(|it| (it.work.clone(), within(it))).collect()).map(Run::Segment)
                }
            };
            runs.push((start, run?));
            start += members.len();
        }
        Ok(Self(runs))
    }

    /// Gives a member other work and returns the old, unless the part should be built anew.
    pub fn change(&mut self, position: usize, member: &Member) -> Option<Arc<Work>> {
        match self.0.iter_mut().rfind(|(start, _)| *start <= position)? {
            (start, Run::Segment(segment)) if !member.is_cooperative => segment.change(position - *start, &member.work),
            _ => None,
        }
    }

    /// `has_queued` is set once any of it is in the stream.
    pub fn launch(&self, stream: LiveStream, has_queued: &mut bool) -> Result {
        self.0.iter().try_for_each(|(_, run)| {
            match run {
                Run::Segment(segment) => segment.launch(stream)?,
                Run::Cooperative(work) => {
                    work.kernel().map_or(Ok(()), |it| segment::launch_cooperatively(it, stream))?
                }
            }
            *has_queued = true;
            Ok(())
        })
    }
}
