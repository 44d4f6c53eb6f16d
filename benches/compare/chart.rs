//! The workloads' ratios as a bar chart.

/// A longer bar is cut off here, or the rest could not be told apart.
const MAX_RATIO: usize = 6;
const PIXELS_PER_RATIO: usize = 60;
const LABEL_WIDTH: usize = 360;
const ROW_HEIGHT: usize = 20;
const TOP: usize = 52;

pub struct Bar {
    pub name: &'static str,
    pub ratio: f64,
}

pub fn draw(bars: &[Bar]) -> String {
    let (width, bottom) =
        (LABEL_WIDTH + (MAX_RATIO + 1) * PIXELS_PER_RATIO, TOP + bars.len() * ROW_HEIGHT);
    let mut parts = vec![format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-size="14" font-weight="bold">CPU time per operation: the better of Redis and Valkey ÷ aeddy. 1x is a tie.</text>"##,
        bottom + 10
    )];
    for ratio in 1..=MAX_RATIO {
        let (x, shade) =
            (LABEL_WIDTH + ratio * PIXELS_PER_RATIO, if ratio == 1 { "#555" } else { "#ddd" });
        parts.push(format!(
            r#"<path d="M{x} {}V{bottom}" stroke="{shade}"/><text x="{x}" y="{}" text-anchor="middle">{ratio}x</text>"#,
            TOP - 4,
            TOP - 8
        ));
    }
    for (row, Bar { name, ratio }) in bars.iter().enumerate() {
        let (y, length) =
            (TOP + row * ROW_HEIGHT, ratio.min(MAX_RATIO as f64) * PIXELS_PER_RATIO as f64);
        parts.push(format!(
            r##"<g transform="translate({LABEL_WIDTH} {y})"><text x="-8" y="12" text-anchor="end">{}</text><rect width="{length:.0}" height="15" fill="#2a7ab0"/><text x="{length:.0}" dx="5" y="12">{ratio:.1}x</text></g>"##,
            name.replace('`', "")
        ));
    }
    parts.join("\n") + "\n</svg>\n"
}
