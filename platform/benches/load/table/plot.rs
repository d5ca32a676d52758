//! The two rates as bars, in SVG.

use std::fmt::{Result, Write as _};

use super::systems::{Measure, System};
use super::{Figures, number};

const WIDTH: usize = 720;
const LINE: usize = 24;
const BARS_START: f64 = 190.0;
const LONGEST_BAR: f64 = 460.0;

pub(super) fn draw(figures: &Figures) -> std::result::Result<String, std::fmt::Error> {
    let (mut shapes, mut top) = (String::new(), 0);
    for measure in [Measure::Turns, Measure::Workflows] {
        draw_bars(&mut shapes, &mut top, figures, measure)?;
    }
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
{shapes}</svg>
"#
    ))
}

fn draw_bars(shapes: &mut String, top: &mut usize, figures: &Figures, measure: Measure) -> Result {
    let mut bars: Vec<_> =
        System::ALL.into_iter().filter_map(|system| Some((system, figures.get(system, measure)?))).collect();
    bars.sort_by(|one, other| other.1.total_cmp(&one.1));
    *top += LINE;
    writeln!(
        shapes,
        r#"<text x="12" y="{top}" font-weight="bold">{}, 64 at a time</text>"#,
        measure.title()
    )?;
    for (system, value) in &bars {
        *top += LINE;
        let (width, name) = (value / bars[0].1 * LONGEST_BAR, system.name());
        let colour = if system.is_deskbell() { "#1f6feb" } else { "#8c959f" };
        writeln!(shapes, r#"<text x="12" y="{top}">{name}</text>"#)?;
        writeln!(
            shapes,
            r#"<rect x="{BARS_START}" y="{}" width="{width:.1}" height="16" fill="{colour}"/>"#,
            *top - 13
        )?;
        writeln!(shapes, r#"<text x="{:.1}" y="{top}">{}</text>"#, BARS_START + width + 6.0, number(*value))?;
    }
    *top += LINE / 2;
    Ok(())
}
