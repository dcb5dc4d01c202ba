//! The CTC loss, against a sum over every path.

use crate::support::*;

const SIZES: [usize; 3] = [4, 4, 3];
/// The last needs a blank between its labels, and has no step for it.
const LABELS: [&[usize]; 4] = [&[1, 1, 2], &[2, 1], &[], &[2, 2]];
const STEPS: [usize; 4] = [4, 3, 2, 2];

fn cost(scores: &[f64], sequence: usize) -> f64 {
    let chance = |(time, &class): (usize, &usize)| {
        let row = &scores[position(&[time, sequence, 0], &SIZES)..][..SIZES[2]];
        row[class].exp() / row.iter().map(|score| score.exp()).sum::<f64>()
    };
    let spells = |path: &Vec<usize>| {
        path.chunk_by(usize::eq).map(|run| &run[0]).filter(|&&class| class != 0).eq(LABELS[sequence])
    };
    let paths = indices(&vec![SIZES[2]; STEPS[sequence]]).into_iter().filter(spells);
    let total: f64 = paths.map(|path| path.iter().enumerate().map(chance).product::<f64>()).sum();
    if total == 0.0 { 0.0 } else { -total.ln() }
}

#[test]
fn labels_come_from_the_host_or_the_device() {
    only_if!(is_cuhip(), "cuhip");
    let ((_gpu, handle), loss) = (start(), written!("CreateCTCLossDescriptor"));
    let (x, host) = (
        Tensor::new(S, &SIZES, CUDNN_TENSOR_NCHW, 0.5),
        [&LABELS.concat()[..], &LABELS.map(<[_]>::len), &STEPS].map(ints),
    );
    let (device, softmax) =
        (host.each_ref().map(|list| Array::device(I32, &list.values)), CUDNN_LOSS_NORMALIZATION_SOFTMAX);
    for version in ["Ex", "_v8", "_v9"] {
        let (costs, dx, skips) = (Array::some(S, 4), Tensor::some(S, &SIZES), version == "_v9");
        run!("SetCTCLossDescriptor{version}", loss, CUDNN_DATA_FLOAT, softmax, u32::from(skips), 3);
        if version == "Ex" {
            let bytes =
                written!("GetCTCLossWorkspaceSize", handle, x.layout, dx.layout, host[0], host[1], host[2], 0, loss);
            run!(
                "CTCLoss",
                handle,
                x.layout,
                x.array,
                host[0],
                host[1],
                host[2],
                costs,
                dx.layout,
                dx.array,
                0,
                loss,
                space(bytes),
                bytes
            );
        } else {
            let bytes = written!("GetCTCLossWorkspaceSize_v8", handle, 0, loss, x.layout, dx.layout);
            run!(
                "CTCLoss_v8",
                handle,
                0,
                loss,
                x.layout,
                x.array,
                device[0],
                device[1],
                device[2],
                costs,
                dx.layout,
                dx.array,
                bytes,
                space(bytes)
            );
        }
        costs.expect((0..4).map(|sequence| cost(&x.values, sequence)));
        let kept = |at: usize| if skips && at / 3 % 4 == 3 { dx.values[at] } else { 0.0 };
        let gradient: Vec<_> = dx.read().iter().enumerate().map(|(at, value)| value - kept(at)).collect();
        expect_gradient(&gradient, &x.values, 1e-4, |x| (0..4).map(|sequence| cost(x, sequence)).sum());
    }

    let (costs, beyond) = (Array::some(S, 4), [1, 1, 2, 3, 1, 2, 2]);
    let status =
        attempt!("CTCLoss", handle, x.layout, x.array, ints(&beyond), host[1], host[2], costs, 0, 0, 0, loss, 0, 0);
    assert_eq!(status, CUDNN_STATUS_BAD_PARAM);
    run!(
        "CTCLoss_v8",
        handle,
        0,
        loss,
        x.layout,
        x.array,
        Array::device(I32, &ints(&beyond).values),
        device[1],
        device[2],
        costs,
        0,
        0,
        0,
        0
    );
    assert_eq!(costs.read().iter().map(|cost| cost.is_nan()).collect::<Vec<_>>(), [false, true, false, false]);
    run!("DestroyCTCLossDescriptor", loss);
}
