use warpcheck_simd::{LANES, Level};

use crate::forms::{Form, recording};

#[test]
fn every_level_gives_the_cards_bits() {
    let forms = recording();
    let complaints: Vec<_> = forms
        .iter()
        .filter_map(|form| {
            let check =
                |level: Level| replay(form, level).map_err(|why| format!("{} [{}] {why}", form.body, level.name()));
            Level::available().into_iter().try_for_each(check).err()
        })
        .collect();
    assert!(complaints.is_empty(), "{} of {} forms differ:\n{}", complaints.len(), forms.len(), complaints.join("\n"));
}

fn replay(form: &Form, level: Level) -> Result<(), String> {
    let mut warp = form.warp();
    let kernels = warp.decode(level).map_err(|unsupported| unsupported.message)?;
    let threads: Vec<_> = (0..form.results[0].values.len()).collect();
    for threads in threads.chunks(LANES) {
        for column in &form.operands {
            threads.iter().for_each(|&thread| warp.set(&column.name, thread % LANES, column.values[thread]));
        }
        kernels.iter().for_each(|kernel| kernel(&mut warp.registers));
        for (column, &thread) in form.results.iter().flat_map(|column| threads.iter().map(move |at| (column, at))) {
            let (got, expected) = (warp.get(&column.name, thread % LANES), column.values[thread]);
            if got != expected {
                let operands: Vec<_> = form.operands.iter().map(|column| column.values[thread]).collect();
                return Err(format!("{operands:x?} gives {} = {got:x}, not {expected:x}", column.name));
            }
        }
    }
    Ok(())
}
