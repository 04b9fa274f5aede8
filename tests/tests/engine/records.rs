//! Cells keep what is put in them, and ticks convert to time and back.

use fgraph_core::record::{Cell, Kind, Record, records};
use fgraph_core::{CodeAddress, End, Nanos, TickRate, Ticks};
use proptest::prelude::*;

use crate::cases;

fn rates() -> impl Strategy<Value = TickRate> {
    (1_000..10_000_000_000u64).prop_map(|hertz| TickRate::from_hertz(hertz).unwrap())
}

proptest! {
    #![proptest_config(cases(2000))]

    #[test]
    fn a_call_record_keeps_its_end_and_any_canonical_address(
        end in prop::sample::select(&[End::Return, End::Tail, End::Unwound, End::Open]),
        address in -(1isize << 47)..1 << 47,
        (time, depth) in any::<(u64, u32)>(),
    ) {
        let function = CodeAddress(address as usize);
        let cell = Cell::call(Kind::ending(end), Ticks(time), function, depth);
        assert_eq!((cell.kind().and_then(Kind::end), cell.function()), (Some(end), function));
        assert_eq!(cell.stamp & 1, 0, "the lap bit is the ring's");
    }

    #[test]
    fn a_time_is_restored_across_the_wrap_of_its_56_bits(
        (wraps, beyond) in (0..256u64, -1000..1000i64),
        ahead in prop_oneof![-2000..2000i64, -(1i64 << 55)..1 << 55],
    ) {
        let near = (wraps << 56).wrapping_add_signed(beyond);
        let time = Ticks(near.wrapping_add_signed(ahead));
        assert_eq!(Cell::new(Kind::Entry, time, 0).time(Ticks(near)), time);
    }

    #[test]
    fn a_depth_is_restored_across_the_wrap_of_its_16_bits(near in 0..300_000u32, deeper: i16) {
        let depth = near.saturating_add_signed(deeper.into());
        assert_eq!(Cell::call(Kind::Entry, Ticks(0), CodeAddress(0), depth).depth(near), depth);
    }

    #[test]
    fn a_payload_keeps_120_bits(short: u64, long: u64) {
        let cell = Cell::payload(short, long);
        assert_eq!((cell.kind(), cell.short(), cell.word), (Some(Kind::Payload), short % (1 << 56), long));
    }

    #[test]
    fn ticks_convert_to_within_a_nanosecond_and_a_billionth(rate in rates(), ticks in 0..1u64 << 40) {
        let exact = (u128::from(ticks) * 1_000_000_000 / u128::from(rate.hertz())) as u64;
        let Nanos(found) = rate.nanos(Ticks(ticks));
        assert!((exact..=exact + 1 + exact / 1_000_000_000).contains(&found), "{found} for {exact}");
    }

    #[test]
    fn a_threshold_picks_the_same_calls_in_either_unit(rate in rates(), time in 1..1u64 << 44) {
        let Ticks(fewest) = rate.ticks(Nanos(time));
        assert!(rate.nanos(Ticks(fewest - 1)).0 < time && time <= rate.nanos(Ticks(fewest)).0);
    }
}

#[test]
fn a_depth_far_from_the_last_is_not_taken_for_a_negative_one() {
    assert_eq!(Cell::call(Kind::Entry, Ticks(0), CodeAddress(0), 50_000).depth(0), 50_000);
}

#[test]
fn a_kind_from_the_future_is_unknown() {
    assert_eq!(Cell { stamp: 0xfe, word: 0 }.kind(), None);
}

#[test]
fn padding_and_orphaned_payload_are_no_records() {
    let (header, payload) = (Cell::new(Kind::Entry, Ticks(1), 2), Cell::payload(3, 4));
    let cells = [payload, header, payload, Cell::default(), payload, header];
    let expected = [Record { header, payload: &[payload] }, Record { header, payload: &[] }];
    assert_eq!(records(&cells).collect::<Vec<_>>(), expected);
}

#[test]
fn extreme_clocks_neither_divide_by_zero_nor_wrap() {
    assert_eq!(TickRate::from_hertz(0), None);
    let [slow, fast] = [1, u64::MAX].map(|hertz| TickRate::from_hertz(hertz).unwrap());
    assert_eq!(slow.nanos(Ticks(3)), Nanos(3_000_000_000));
    assert_eq!(slow.nanos(Ticks(u64::MAX)), Nanos(u64::MAX));
    assert_eq!(fast.ticks(Nanos(u64::MAX)), Ticks(u64::MAX));
    assert_eq!(Ticks(5).since(Ticks(9)), Ticks(0));
}
