//! `math.random`. Lua's own uses the C library's generator, which belongs to the whole process.

use crate::script::lua::{Arguments, Result, TableMut};
use crate::script::run;

pub fn fill(globals: &mut TableMut) -> Result {
    globals.add("random", random)?;
    globals.add("randomseed", |arguments| {
        let seed = arguments.integer(0)?.cast_unsigned();
        run::with(|run, _| run.random.seed(seed));
        Ok(())
    })
}

fn random(arguments: &Arguments) -> Result<f64> {
    let range = match arguments.len() {
        0 => return Ok(run::with(|run, _| run.random.f64())),
        1 => 1..=arguments.integer(0)?,
        2 => arguments.integer(0)?..=arguments.integer(1)?,
        _ => return Err(arguments.error("wrong number of arguments")),
    };
    if range.is_empty() {
        return Err(arguments.bad(arguments.len() - 1, "interval is empty"));
    }
    Ok(run::with(|run, _| run.random.i64(range)) as f64)
}
