//! Whether two sets of rows were made from one video.

use half::f16;
use reelpack_dataset::npy::{Dtype, Npy, RowType};

/// The relative distance that a row may have. MMPT's own TF32 on a GPU accounts for 2e-2;
/// another scaler or other weights, for ten times that.
pub const TOLERANCE: f32 = 5e-2;

pub fn are_of_one_video(ours: &Npy, theirs: &Npy) -> bool {
    let is_near = |(a, b): (Vec<u8>, Vec<u8>)| largest_distance(&a, &b, &ours.row_type) <= TOLERANCE;
    ours.row_type == theirs.row_type
        && ours.rows == theirs.rows
        && ours.read().ok().zip(theirs.read().ok()).is_some_and(is_near)
}

/// Over the rows that both have.
pub fn largest_distance(ours: &[u8], theirs: &[u8], row_type: &RowType) -> f32 {
    let row_bytes = row_type.bytes() as usize;
    let distance = |(a, b)| relative_distance(&floats(a, row_type.dtype), &floats(b, row_type.dtype));
    ours.chunks(row_bytes).zip(theirs.chunks(row_bytes)).map(distance).reduce(f32::max).unwrap_or(f32::INFINITY)
}

fn floats(bytes: &[u8], dtype: Dtype) -> Vec<f32> {
    match dtype {
        Dtype::F16 => bytemuck::pod_collect_to_vec::<_, f16>(bytes).into_iter().map(f16::to_f32).collect(),
        Dtype::I16 => bytemuck::pod_collect_to_vec::<_, i16>(bytes).into_iter().map(f32::from).collect(),
        Dtype::I32 => bytemuck::pod_collect_to_vec::<_, i32>(bytes).into_iter().map(|id| id as f32).collect(),
        _ => bytemuck::pod_collect_to_vec(bytes),
    }
}

fn relative_distance(ours: &[f32], theirs: &[f32]) -> f32 {
    let difference: f32 = ours.iter().zip(theirs).map(|(a, b)| (a - b).powi(2)).sum();
    // `min` turns a NaN into infinity.
    (difference / ours.iter().map(|a| a * a).sum::<f32>()).sqrt().min(f32::INFINITY)
}
