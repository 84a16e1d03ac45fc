//! Divides a rectangle among sizes, into tiles that are about square.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tile {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// One tile for each size, in their order. It halves the sizes by weight, and cuts across the longer side.
pub fn tiles(sizes: &[u64], area: Tile) -> Vec<Tile> {
    if sizes.len() <= 1 {
        return vec![area; sizes.len()];
    }
    let total: f64 = sizes.iter().map(|size| *size as f64).sum();
    let mut count = 1;
    let mut weight = sizes[0] as f64;
    while count + 1 < sizes.len() && weight + sizes[count] as f64 / 2.0 < total / 2.0 {
        weight += sizes[count] as f64;
        count += 1;
    }
    let part = if total > 0.0 { weight / total } else { 0.5 };
    let mut first = area;
    let mut second = area;
    if area.width >= area.height {
        first.width *= part;
        second.x += first.width;
        second.width -= first.width;
    } else {
        first.height *= part;
        second.y += first.height;
        second.height -= first.height;
    }
    [
        tiles(&sizes[..count], first),
        tiles(&sizes[count..], second),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tile_has_its_share_of_the_area() {
        let sizes = [500, 300, 120, 50, 29, 1, 0];
        let area = Tile {
            x: 0.0,
            y: 0.0,
            width: 40.0,
            height: 25.0,
        };
        let tiles = tiles(&sizes, area);
        assert_eq!(tiles.len(), sizes.len());
        for (tile, size) in tiles.iter().zip(sizes) {
            assert!(
                (tile.width * tile.height - size as f64).abs() < 1e-6,
                "{tile:?}"
            );
            assert!(
                tile.x + tile.width < 40.001 && tile.y + tile.height < 25.001,
                "{tile:?}"
            );
        }
    }
}
