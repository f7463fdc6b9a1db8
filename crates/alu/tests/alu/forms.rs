//! Reads `tests/h100.txt`, or the recording that `ALU_RECORDING` names. `tests/record.py` writes both.

use std::{env, fs};

use crate::warp::Warp;

pub struct Form {
    pub body: String,
    pub operands: Vec<Column>,
    pub results: Vec<Column>,
}

/// A register, and its value in each thread.
pub struct Column {
    pub name: String,
    pub ty: String,
    pub values: Vec<u64>,
}

impl Form {
    pub fn warp(&self) -> Warp {
        let columns = self.operands.iter().chain(&self.results);
        let registers: String = columns.map(|column| format!(".reg .{} {};", column.ty, column.name)).collect();
        Warp::new(&(registers + &self.body))
    }
}

pub fn recording() -> Vec<Form> {
    let text = fs::read_to_string(env::var("ALU_RECORDING").unwrap_or("tests/h100.txt".into())).unwrap();
    let mut lines = text.lines();
    assert_eq!(lines.next(), Some("format 1"));
    let mut forms: Vec<Form> = Vec::new();
    for line in lines {
        let column = |text: &str| {
            let mut words = text.split(' ');
            let [ty, name] = [(); 2].map(|()| words.next().unwrap().to_owned());
            Column { name, ty, values: words.map(|word| u64::from_str_radix(word, 16).unwrap()).collect() }
        };
        match line.split_once(' ') {
            Some(("<", rest)) => forms.last_mut().unwrap().operands.push(column(rest)),
            Some((">", rest)) => forms.last_mut().unwrap().results.push(column(rest)),
            _ => forms.push(Form { body: line.into(), operands: Vec::new(), results: Vec::new() }),
        }
    }
    assert!(!forms.is_empty());
    forms
}
