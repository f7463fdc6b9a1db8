//! From a direction to a place on one face of a cube.

/// For each face, the axis and sign of its two coordinates. Faces go +x, -x, +y, -y, +z, -z.
const FACES: [[(usize, i8); 2]; 6] =
    [[(2, -1), (1, -1)], [(2, 1), (1, -1)], [(0, 1), (2, 1)], [(0, 1), (2, -1)], [(0, 1), (1, -1)], [(0, -1), (1, -1)]];

/// The face, and normalised coordinates on it.
pub(crate) fn project(direction: [f32; 3]) -> (u32, [f32; 2]) {
    // NVIDIA's compiler does the division, with an approximate reciprocal.
    let scale = warpcheck_alu::approximate_reciprocal(direction.map(f32::abs).into_iter().fold(f32::NAN, f32::max));
    let scaled = direction.map(|part| part * scale).map(|part| if part.is_subnormal() { 0.0 } else { part });
    let [x, y, z] = scaled.map(|part| part.abs().max(-1.0));
    let axis = if z >= x.max(y) { 2 } else { usize::from(y >= x) };
    let face = 2 * axis + usize::from(scaled[axis] < 0.0);
    let on_face = |(axis, sign): (usize, i8)| {
        const STEPS: f32 = (1 << 23) as f32;
        let steps = (scaled[axis].clamp(-1.0, 1.0) * f32::from(sign) * STEPS).floor() as i32;
        (steps as f32 + STEPS) / (2.0 * STEPS)
    };
    (face as u32, FACES[face].map(on_face))
}

/// The texel at `place` of a face, which may be one step past an edge, on its neighbour. Nothing lies past a corner.
pub(crate) fn across_edge(face: u32, place: [i64; 2], size: u32) -> Option<[u32; 3]> {
    let (face, size) = (face as usize, i64::from(size));
    // In half texels from the cube's centre.
    let mut point = [0; 3];
    point[face / 2] = if face % 2 == 0 { size } else { -size };
    for ((axis, sign), index) in FACES[face].into_iter().zip(place) {
        point[axis] = (2 * index + 1 - size) * i64::from(sign);
    }
    let mut outside = (0..3).filter(|&axis| point[axis].abs() > size);
    let face = match (outside.next(), outside.next()) {
        (None, _) => face,
        (Some(axis), None) => 2 * axis + usize::from(point[axis] < 0),
        _ => return None,
    };
    let [x, y] = FACES[face].map(|(axis, sign)| ((point[axis] * i64::from(sign) + size) / 2).min(size - 1) as u32);
    Some([x, y, face as u32])
}
