//! The loss of connectionist temporal classification. MIOpen's takes labels only from the host, so these kernels are our own.
//!
//! A path runs through a sequence's labels with a blank, class 0, around each. Probabilities are kept as logarithms.

use crate::descriptor::{Descriptor, describes};
use crate::handle;
use crate::kernel::{Cell, Int, Kernel, Real, repeat, when};
use crate::prelude::*;

type Layout = cudnnTensorDescriptor_t;

/// Stands for the logarithm of 0, whose differences would be NaN.
const NEVER: f64 = -1e30;
const USUAL_LONGEST: i32 = 256;

#[derive(Clone, Copy)]
pub struct Settings {
    /// Whether a sequence that is too short for its labels keeps the gradient that was there.
    skips: bool,
    longest: i64,
}

describes!(cudnnCTCLossDescriptor_t, CtcLoss, Settings);

/// `CUDNN_PROPAGATE_NAN` has the number and the meaning of `CUDNN_CTC_SKIP_OOB_GRADIENTS`.
pub fn set(
    _: &Call,
    described: cudnnCTCLossDescriptor_t,
    kind: u32,
    normalisation: u32,
    mode: u32,
    longest: i32,
) -> Result {
    require(mode <= CUDNN_CTC_SKIP_OOB_GRADIENTS && longest >= 0, "the mode or the longest length is not valid")?;
    support(
        kind == CUDNN_DATA_FLOAT && normalisation == CUDNN_LOSS_NORMALIZATION_SOFTMAX,
        "it needs floats before the softmax",
    )?;
    described.set(Settings { skips: mode == CUDNN_CTC_SKIP_OOB_GRADIENTS, longest: longest.into() })
}

pub fn set_usual(call: &Call, described: cudnnCTCLossDescriptor_t, kind: u32, normalisation: u32, mode: u32) -> Result {
    set(call, described, kind, normalisation, mode, USUAL_LONGEST)
}

pub struct Loss {
    settings: Settings,
    /// Time × batch × classes.
    scores: Tensor,
    gradients: Tensor,
}

pub fn loss(
    _: &Call,
    described: cudnnCTCLossDescriptor_t,
    algorithm: u32,
    scores: Layout,
    gradients: Layout,
) -> Result<Loss> {
    require(algorithm <= CUDNN_CTC_LOSS_ALGO_NON_DETERMINISTIC, "there is no such algorithm")?;
    let (settings, scores) = (described.get()?, scores.get()?);
    let gradients = if gradients.0 == 0 { scores.clone() } else { gradients.get()? };
    require(scores.sizes.len() == 3 && gradients.sizes == scores.sizes, "the sizes do not fit together")?;
    support(scores.element == F32 && gradients.element == F32, "it needs floats")?;
    Ok(Loss { settings, scores, gradients })
}

pub fn no_space(_: &Call, handle: cudnnHandle_t, loss: Result<Loss>, out: Out<usize>) -> Result {
    handle::get(handle).and(loss).and_then(|_| out.write(0))
}

fn log_sum(terms: &[Real]) -> Real {
    let largest = terms.iter().fold(Real::from(NEVER), |largest, term| term.at_least(largest));
    terms.iter().fold(Real::from(0.0), |sum, &term| sum + (term - largest).exp()).ln() + largest
}

/// What the kernels share, on the device.
struct Tables {
    scores: View,
    /// Time × batch: the logarithm of the softmax's divisor.
    divisors: View,
    /// For each sequence: its steps, or -1 if it is not valid; its path's length; and the path's classes.
    paths: View,
    /// 2 × time × batch × path: the probabilities of what leads up to each place, and of what follows. Both include it.
    chances: View,
}

/// The same in a kernel.
struct Arrays([(Cell, Vec<Int>); 4]);

impl Arrays {
    fn new(kernel: &mut Kernel, tables: &Tables) -> Self {
        let Tables { scores, divisors, paths, chances } = tables;
        Self([scores, divisors, paths, chances].map(|view| (kernel.array(view), kernel.ints(&view.strides))))
    }

    fn at(&self, table: usize, indices: &[Int]) -> Cell {
        self.0[table].0.indexed(indices, &self.0[table].1)
    }

    fn score(&self, indices: [Int; 3]) -> Real {
        self.at(0, &indices).load()
    }

    fn divisor(&self, time: Int, sequence: Int) -> Cell {
        self.at(1, &[time, sequence])
    }

    fn probability(&self, indices @ [time, sequence, _]: [Int; 3]) -> Real {
        (self.score(indices) - self.divisor(time, sequence).load()).at_least(NEVER)
    }

    /// The cells of a sequence's steps, of its path's length, and of its first class.
    fn path(&self, sequence: Int) -> [Cell; 3] {
        [0, 1, 2].map(|index: i64| self.at(2, &[sequence, index.into()]))
    }

    fn chance(&self, indices: [Int; 4]) -> Cell {
        self.at(3, &indices)
    }
}

impl Loss {
    /// `lists` are the labels, their counts and the counts of steps, on the device.
    fn run(
        &self,
        work: &Work,
        longest: i64,
        lists: &[View; 3],
        [scores, costs, gradients]: [*const c_void; 3],
    ) -> Result {
        let (&[steps, batch, _], places) = (self.scores.sizes.as_array().expect("it was checked"), 2 * longest + 1);
        crate::tensor::checked_count(&[2, steps, batch, places])?;
        let tables = Tables {
            scores: self.scores.given(scores)?,
            divisors: work.temporary(F32, &[steps, batch])?,
            paths: work.temporary(I32, &[batch, 2 + places])?,
            chances: work.temporary(F32, &[2, steps, batch, places])?,
        };
        let costs = Tensor::packed(F32, &[batch]).given(costs)?;
        tables.lay_paths(work, lists, longest)?;
        tables.find_divisors(work)?;
        (0..steps).try_for_each(|step| tables.advance(work, step))?;
        tables.conclude(work, &costs, &self.gradients.at(gradients as u64), self.settings.skips)
    }
}

impl Tables {
    fn lay_paths(&self, work: &Work, lists: &[View; 3], longest: i64) -> Result {
        let kernel = &mut Kernel::new(F32);
        let (arrays, [labels, counts, steps]) =
            (Arrays::new(kernel, self), lists.each_ref().map(|list| kernel.array(list)));
        let [most_steps, classes, longest] =
            [self.scores.sizes[0], self.scores.sizes[2], longest].map(|it| kernel.int(it));
        kernel.run(work, self.scores.sizes[1], |sequence| {
            let ([own_steps, length, path], first) = (arrays.path(sequence), Int::from(0));
            repeat(sequence, |other| first.set(first + counts.at(other).load_int()));
            let (count, steps) = (counts.at(sequence).load_int(), steps.at(sequence).load_int());
            let is_valid = count.is_within(longest + 1) & steps.is_within(most_steps + 1) & !first.is_below(0);
            let (count, steps) = (count.or_unless(is_valid, 0), steps.or_unless(is_valid, -1));
            path.store_int(0.into());
            repeat(count, |index| {
                let label = labels.at(first + index).load_int();
                steps.set(steps.or_unless(label.is_within(classes), -1));
                path.at(index * 2 + 1).store_int(label);
                path.at(index * 2 + 2).store_int(0.into());
            });
            own_steps.store_int(steps);
            length.store_int(count * 2 + 1);
        })
    }

    fn find_divisors(&self, work: &Work) -> Result {
        let kernel = &mut Kernel::new(F32);
        let (arrays, shape, classes) =
            (Arrays::new(kernel, self), kernel.shape(&self.divisors.sizes), kernel.int(self.scores.sizes[2]));
        kernel.run(work, self.divisors.count(), |index| {
            let (at, largest, sum) = (shape.split(index), Real::from(NEVER), Real::from(0.0));
            repeat(classes, |class| largest.set(arrays.score([at[0], at[1], class]).at_least(largest)));
            repeat(classes, |class| sum.set(sum + (arrays.score([at[0], at[1], class]) - largest).exp()));
            arrays.divisor(at[0], at[1]).store(sum.ln() + largest);
        })
    }

    /// Fills in the chances that lie `step` steps from the start, and from the end.
    fn advance(&self, work: &Work, step: i64) -> Result {
        let (kernel, one_step) = (&mut Kernel::new(F32), self.chances.part(1, 0, 1));
        let (arrays, shape, step) = (Arrays::new(kernel, self), kernel.shape(&one_step.sizes), kernel.int(step));
        kernel.run(work, one_step.count(), |index| {
            let at = shape.split(index);
            let (side, sequence, place, [steps, length, path]) = (at[0], at[2], at[3], arrays.path(at[2]));
            let (steps, length, is_forward) = (steps.load_int(), length.load_int(), side.equals(0));
            when(step.is_below(steps) & place.is_below(length), || {
                let (time, back, class) =
                    (step.or_unless(is_forward, steps - 1 - step), side * 2 - 1, path.at(place).load_int());
                let is_entry = place.or_unless(is_forward, length - 1 - place).is_below(2);
                let terms = [Real::from(0.0).or_unless(step.equals(0) & is_entry, NEVER), NEVER.into(), NEVER.into()];
                for (moves, term) in (0..).zip(terms) {
                    let from = place + back * moves;
                    when(!step.equals(0) & from.is_within(length), || {
                        let chance = arrays.chance([side, time + back, sequence, from]).load();
                        // A blank may be passed over only between unlike labels.
                        term.set(if moves < 2 {
                            chance
                        } else {
                            chance.or_unless(!path.at(from).load_int().equals(class), NEVER)
                        });
                    });
                }
                let chance = log_sum(&terms) + arrays.probability([time, sequence, class]);
                arrays.chance([side, time, sequence, place]).store(chance.at_least(NEVER));
            });
        })
    }

    /// A sequence that is too short for its labels costs 0, and one that is not valid NaN.
    fn conclude(&self, work: &Work, costs: &View, gradients: &View, skips: bool) -> Result {
        let (kernel, count) = (&mut Kernel::new(F32), gradients.count());
        let (arrays, shape, skips) = (Arrays::new(kernel, self), kernel.shape(&gradients.sizes), kernel.choice(skips));
        let (costs, out, strides) = (kernel.array(costs), kernel.array(gradients), kernel.ints(&gradients.strides));
        kernel.run(work, count, |index| {
            let at = shape.split(index);
            let (own @ [time, sequence, class], zero, one) = ([at[0], at[1], at[2]], Int::from(0), Int::from(1));
            let ([steps, length, path], total, gradient) = (arrays.path(sequence), Real::from(NEVER), Real::from(0.0));
            let (steps, length) = (steps.load_int(), length.load_int());
            when(zero.is_below(steps), || {
                let [blank, label] = [zero, one.or_unless(one.is_below(length), 0)]
                    .map(|it| arrays.chance([one, zero, sequence, it]).load());
                total.set(log_sum(&[blank, label.or_unless(one.is_below(length), NEVER)]));
            });
            let is_possible = !total.is_below(NEVER / 2.0);
            when(is_possible & time.is_below(steps), || {
                let probability = arrays.probability(own);
                gradient.set(probability.exp());
                repeat(length, |place| {
                    when(path.at(place).load_int().equals(class) & !probability.equals(NEVER), || {
                        let [before, after] =
                            [zero, one].map(|side| arrays.chance([side, time, sequence, place]).load());
                        gradient.set(gradient - (before + after - probability - total).exp());
                    });
                });
            });
            let checked = |value: Real| value.or_unless(!steps.is_below(0), f64::NAN);
            let store = || out.indexed(&own, &strides).store(checked(gradient));
            if skips {
                when(is_possible, store)
            } else {
                store()
            }
            when((time + class).equals(0), || {
                costs.at(sequence).store(checked((total * -1.0).or_unless(is_possible, 0.0)))
            });
        })
    }
}

/// # Safety
/// The lists must be null or hold what cuDNN documents.
#[rustfmt::skip]
pub unsafe fn with_host_labels(
    _: &Call, handle: cudnnHandle_t, loss: Result<Loss>, scores: *const c_void,
    labels: In<i32>, counts: In<i32>, steps: In<i32>, costs: *mut c_void, gradients: *mut c_void,
) -> Result {
    let loss = loss?;
    let (sizes, are_below) = (&loss.scores.sizes, |list: &[i64], end| list.iter().all(|it| (0..end).contains(it)));
    // SAFETY: the caller's promise.
    let (counts, steps) = unsafe { (numbers(counts, sizes[1] as i32)?, numbers(steps, sizes[1] as i32)?) };
    require(are_below(&counts, i64::MAX) && are_below(&steps, sizes[0] + 1), "a length is not valid")?;
    // SAFETY: the caller's promise.
    let labels = unsafe { numbers(labels, narrowed(counts.iter().sum())?) }?;
    require(are_below(&labels, sizes[2]), "a label is not among the classes")?;
    handle::run(handle, &mut |work| {
        let lists = [work.upload(&labels)?, work.upload(&counts)?, work.upload(&steps)?];
        loss.run(work, counts.iter().copied().max().unwrap_or(0), &lists, [scores, costs, gradients])
    })
}

#[rustfmt::skip]
pub fn with_device_labels(
    _: &Call, handle: cudnnHandle_t, loss: Result<Loss>, scores: *const c_void,
    labels: In<i32>, counts: In<i32>, steps: In<i32>, costs: *mut c_void, gradients: *mut c_void,
) -> Result {
    let loss = counts.check().and(steps.check()).and(loss)?;
    let lists = [labels, counts, steps].map(|list| Tensor::packed(I32, &[1]).at(list.as_ptr() as u64));
    handle::run(handle, &mut |work| loss.run(work, loss.settings.longest, &lists, [scores, costs, gradients]))
}
