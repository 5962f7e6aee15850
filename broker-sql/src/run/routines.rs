//! Calling procedures, triggers and dynamic SQL, each in a frame of its own.

use std::rc::Rc;

use broker_core::Name;

use super::control::Flow;
use super::schema::{Kind, Stored};
use super::{Connection, Frame};
use crate::failure::{Reach, Result, ensure, error};
use crate::parser;
use crate::syntax::*;
use crate::values::Value;

const MAX_NESTING: usize = 32;
/// Parsed texts are forgotten when there are this many.
const MAX_CACHED: usize = 256;

impl Connection {
    pub(super) fn parsed(&mut self, text: &Name, parse: impl FnOnce() -> Result<Routine>) -> Result<Rc<Routine>> {
        if let Some(routine) = self.routines.get(text) {
            return Ok(routine.clone());
        }
        if self.routines.len() >= MAX_CACHED {
            self.routines.clear();
        }
        // The error belongs to the statement that made the call.
        let routine = parse().map_err(|mut error| {
            (error.line, error.reach) = (0, Reach::Statement);
            error
        })?;
        Ok(self.routines.entry(text.clone()).or_insert(Rc::new(routine)).clone())
    }

    pub(super) fn execute_text(&mut self, text: &Expr) -> Result<()> {
        let text = self.atomically(|this| this.value(text)?.text())?;
        let routine = self.parsed(&format!("\0{text}").into(), || parser::parameterized(&text, ""))?;
        self.invoke(&routine, Frame::of(&routine.body), self.database.clone()).map(drop)
    }

    pub(crate) fn execute(
        &mut self,
        procedure: &Expr,
        mut arguments: &[Argument],
        status: Option<usize>,
    ) -> Result<()> {
        let name = parser::object_name(&self.value(procedure)?.text()?);
        let (routine, stored) = if name.unqualified().eq_ignore_ascii_case("sp_executesql") {
            let texts =
                arguments.split_off(..arguments.len().min(2)).unwrap_or_default().iter().flat_map(|text| &text.value);
            let mut texts = texts.map(|text| self.value(text)?.text()).collect::<Result<Vec<_>>>()?.into_iter();
            let (text, declarations) = (texts.next().unwrap_or_default(), texts.next().unwrap_or_default());
            (
                self.parsed(&format!("{declarations}\0{text}").into(), || parser::parameterized(&text, &declarations))?,
                None,
            )
        } else {
            let found = self.atomically(|this| this.stored(&name))?.filter(|stored| stored.kind == Kind::Procedure);
            let stored = found.ok_or_else(|| error!(2812, "there is no procedure {}", name.name))?;
            (self.parsed(&stored.text, || parser::routine(&stored.text))?, Some(stored))
        };
        let mut frame = Frame { routine: stored.map(|Stored { name, id, .. }| (name, id)), ..Frame::of(&routine.body) };
        let outputs = self.bind(&name.name, &routine, arguments, &mut frame)?;
        let (frame, returned) = self.invoke(&routine, frame, name.database.unwrap_or_else(|| self.database.clone()))?;
        outputs
            .into_iter()
            .try_for_each(|(parameter, slot)| self.assign(slot, frame.variables[parameter].1.clone()))?;
        status.map_or(Ok(()), |slot| self.assign(slot, Value::Int(returned)))
    }

    /// Gives the parameters their values. Returns each OUTPUT parameter with the variable that it goes back to.
    fn bind(
        &mut self,
        name: &str,
        routine: &Routine,
        arguments: &[Argument],
        frame: &mut Frame,
    ) -> Result<Vec<(usize, usize)>> {
        let (parameters, mut outputs) = (&routine.parameters, Vec::new());
        ensure!(arguments.len() <= parameters.len(), 8144, "{name} was given too many arguments");
        let mut values: Vec<_> = parameters.iter().map(|parameter| parameter.default.as_ref()).collect();
        for (place, argument) in arguments.iter().enumerate() {
            let index = argument.name.as_ref().map_or(Ok(place), |wanted| {
                parameters
                    .iter()
                    .position(|it| it.name == *wanted)
                    .ok_or_else(|| error!(8145, "{name} has no parameter {wanted}"))
            })?;
            values[index] = argument.value.as_ref().or(values[index]);
            match (&argument.value, argument.is_output) {
                (_, false) => {}
                (Some(Expr::Variable(slot)), _) if parameters[index].is_output => outputs.push((index, *slot)),
                _ => {
                    return Err(error!(
                        8162,
                        "OUTPUT needs a variable, and {} of {name} declared as OUTPUT", parameters[index].name
                    ));
                }
            }
        }
        for ((value, parameter), (kind, held)) in values.into_iter().zip(parameters).zip(&mut frame.variables) {
            *held = self
                .value(value.ok_or_else(|| error!(201, "{name} needs the parameter {}", parameter.name))?)?
                .cast(*kind)?;
        }
        Ok(outputs)
    }

    /// Settings, the database and new temporary tables last only as long as the call.
    pub(super) fn invoke(&mut self, routine: &Routine, frame: Frame, database: Name) -> Result<(Frame, i32)> {
        let depth = self.frame.depth + 1;
        ensure!(depth <= MAX_NESTING, 217, "procedures and triggers are nested more than {MAX_NESTING} deep");
        let caller = (
            std::mem::replace(&mut self.frame, Frame { depth, ..frame }),
            self.settings,
            std::mem::replace(&mut self.database, database),
        );
        let outcome = self.block(&routine.body.statements);
        let frame = std::mem::take(&mut self.frame);
        (self.frame, self.settings, self.database) = caller;
        self.drop_temporaries_of(depth);
        match outcome {
            Ok(Flow::Return(status)) => Ok((frame, status)),
            Ok(_) => Ok((frame, 0)),
            Err(error) if error.reach == Reach::Scope => Err(error.reaching(Reach::Statement)),
            Err(error) => Err(error),
        }
    }
}
