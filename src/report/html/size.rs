//! The page of `size`: a treemap of packages and their largest files, and then the tables. It has no script.

use super::escape;
use super::treemap::{Tile, tiles};
use crate::base::bytes::shown;
use crate::base::paths;
use crate::finding::size::{PackageSize, Share, Size};
use crate::report::size::{MANY, caveats, headline, tables};

const MAP: Tile = Tile {
    x: 0.0,
    y: 0.0,
    width: 1100.0,
    height: 560.0,
};
/// The packages after these share one tile.
const MOST_TILES: usize = 60;
const LINE: f64 = 18.0;
const LETTER: f64 = 7.2;

pub fn render(size: &Size) -> String {
    let mut body = treemap(&size.packages);
    for table in tables(size, MANY) {
        body += &format!("<h2>{}: {}</h2>\n", table.title, shown(table.bytes));
        body += &format!(
            "<p class=\"scope\">{}</p>\n<table class=\"bytes\">\n",
            table.advice
        );
        for row in &table.rows {
            body += &format!(
                "<tr><td>{}</td><td>{}</td></tr>\n",
                shown(row.bytes),
                escape(&row.name)
            );
        }
        body += "</table>\n";
    }
    body += "<dl class=\"gaps\">";
    for (label, text) in caveats(size) {
        body += &format!("<dt>{label}</dt><dd>{}</dd>", escape(&text));
    }
    format!(
        include_str!("size.html"),
        headline = headline(size),
        target = escape(&size.target),
        style = include_str!("style.css"),
        body = body + "</dl>",
    )
}

fn treemap(packages: &[PackageSize]) -> String {
    let (shown_packages, rest) = packages.split_at(packages.len().min(MOST_TILES));
    let mut sizes: Vec<u64> = shown_packages.iter().map(|package| package.bytes).collect();
    let rest_bytes = rest.iter().map(|package| package.bytes).sum();
    sizes.push(rest_bytes);
    let places = tiles(&sizes, MAP);
    let mut out = format!(
        "<svg class=\"map\" viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"Bytes by package\">\n",
        MAP.width, MAP.height
    );
    for (index, (package, place)) in shown_packages.iter().zip(&places).enumerate() {
        // Steps of the golden angle keep neighbours apart.
        let hue = (210 + index * 137) % 360;
        out += &format!(
            "<g fill=\"hsl({hue} 45% 38%)\">{}</g>\n",
            package_tile(package, *place)
        );
    }
    if let Some(place) = places.last().filter(|_| !rest.is_empty()) {
        let name = format!("{} more", rest.len());
        out += &format!(
            "<g fill=\"#666\">{}</g>\n",
            rectangle(*place, &name, &name, rest_bytes)
        );
    }
    out + "</svg>\n"
}

fn package_tile(package: &PackageSize, place: Tile) -> String {
    let mut out = rectangle(place, &package.name, &package.name, package.bytes);
    if place.height < 3.0 * LINE {
        return out;
    }
    let below_title = Tile {
        y: place.y + LINE,
        height: place.height - LINE,
        ..place
    };
    let mut sizes: Vec<u64> = package.largest.iter().map(|file| file.bytes).collect();
    sizes.push(package.bytes.saturating_sub(Share::total(&package.largest)));
    out += "<g class=\"files\">";
    for (file, place) in package.largest.iter().zip(tiles(&sizes, below_title)) {
        out += &rectangle(place, paths::file_name(&file.name), &file.name, file.bytes);
    }
    out + "</g>"
}

/// With as much of its label as fits, and all of its title for the pointer.
fn rectangle(place: Tile, label: &str, title: &str, bytes: u64) -> String {
    let Tile {
        x,
        y,
        width,
        height,
    } = place;
    let size = shown(bytes);
    let mut out = format!(
        "<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\"><title>{}: {size}</title></rect>",
        escape(title)
    );
    let letters = ((width - 8.0) / LETTER) as usize;
    if height >= LINE && letters >= 4 {
        let with_size = format!("{label} {size}");
        let whole = if with_size.chars().count() <= letters {
            &with_size
        } else {
            label
        };
        let text: String = whole.chars().take(letters).collect();
        out += &format!(
            "<text x=\"{:.1}\" y=\"{:.1}\">{}</text>",
            x + 4.0,
            y + 13.0,
            escape(&text)
        );
    }
    out
}
