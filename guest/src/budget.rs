//! Shares the room in one result among its parts, and measures text as JSON will write it.

use sandbridge_protocol::json_width;

/// Room for the line that says how much was left out.
pub const MARKER_ROOM: usize = 60;

/// Divides `total` among parts that want these amounts. One that wants less than an equal share leaves the rest to the others.
pub fn divide(total: usize, wants: &[usize]) -> Vec<usize> {
    let mut smallest_first: Vec<_> = (0..wants.len()).collect();
    smallest_first.sort_by_key(|part| wants[*part]);
    let mut shares = vec![0; wants.len()];
    let mut left = total;
    for (served, part) in smallest_first.into_iter().enumerate() {
        shares[part] = wants[part].min(left / (wants.len() - served));
        left -= shares[part];
    }
    shares
}

/// How many bytes `text` takes in a JSON string.
pub fn json_size(text: &str) -> usize {
    text.chars().map(json_width).sum()
}

/// The longest start of `text` that takes at most `room` bytes of JSON.
pub fn start_within(text: &str, room: usize) -> &str {
    &text[..length_within(text.chars(), room)]
}

/// The longest end of `text` that takes at most `room` bytes of JSON.
pub fn end_within(text: &str, room: usize) -> &str {
    &text[text.len() - length_within(text.chars().rev(), room)..]
}

/// The line that stands for `omitted` bytes.
pub fn marker(omitted: u64) -> String {
    format!("\n[... {omitted} bytes omitted ...]\n")
}

fn length_within(characters: impl Iterator<Item = char>, mut room: usize) -> usize {
    let fitting = characters.map_while(|character| {
        room = room.checked_sub(json_width(character))?;
        Some(character.len_utf8())
    });
    fitting.sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn shares_fill_the_total_and_none_that_is_cut_is_the_smaller(
            total in 0..100_usize, wants in prop::collection::vec(0..60_usize, 1..6),
        ) {
            let shares = divide(total, &wants);
            prop_assert_eq!(shares.iter().sum::<usize>(), total.min(wants.iter().sum()));
            let largest = shares.iter().max().unwrap();
            prop_assert!(shares.iter().zip(&wants).all(|(share, want)| share == want || share + 1 >= *largest));
        }

        #[test]
        fn either_end_fits_once_serialised(text in "[a\"\n\x01é🦀]{0,20}", room in 0..40_usize) {
            for part in [start_within(&text, room), end_within(&text, room)] {
                let size = serde_json::to_string(part).unwrap().len() - 2;
                prop_assert!(size <= room && (part == text || size + 6 > room));
            }
        }
    }
}
