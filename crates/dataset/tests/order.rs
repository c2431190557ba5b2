//! Seeded properties of the sample order.

use std::collections::HashSet;

use fastrand::Rng;
use reelpack_dataset::sampling::{Batches, Order, Stage};

fn items(order: &Order, steps: std::ops::Range<u64>) -> Vec<(usize, usize)> {
    steps.map(|step| order.draw(step)).map(|draw| (draw.source, draw.item)).collect()
}

#[test]
fn an_epoch_has_every_item_once_in_a_new_order() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let sizes: Vec<usize> =
            [rng.usize(20..300)].into_iter().chain((0..rng.usize(..4)).map(|_| rng.usize(..50))).collect();
        let order = Order::new(&sizes, &[], seed, true).unwrap();
        let len = order.epoch_len();
        let epochs = [0, 1, 1 << 40].map(|epoch| items(&order, epoch * len..(epoch + 1) * len));
        for epoch in &epochs {
            assert_eq!(epoch.iter().collect::<HashSet<_>>().len() as u64, len);
            assert!(epoch.iter().all(|&(source, item)| item < sizes[source]));
        }
        assert_ne!(epochs[0], epochs[1]);
        assert_ne!(epochs[0], items(&Order::new(&sizes, &[], seed + 1, true).unwrap(), 0..len));
    }
}

#[test]
fn all_orders_of_a_short_list_are_equally_likely() {
    let (order, mut counts) = (Order::new(&[4], &[], 0, true).unwrap(), std::collections::HashMap::new());
    (0..24_000).for_each(|epoch| *counts.entry(items(&order, 4 * epoch..4 * epoch + 4)).or_insert(0.0_f64) += 1.0);
    let chi_square: f64 = counts.values().map(|count| (count - 1000.0).powi(2) / 1000.0).sum();
    // Chance passes 50 one time in a thousand, with 23 degrees of freedom.
    assert!(counts.len() == 24 && chi_square < 50.0, "{chi_square}");
}

#[test]
fn stages_keep_their_proportions_and_no_item_repeats_before_all_have_come() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let sizes = [(); 3].map(|()| rng.usize(1..60));
        let (len, mut weights) =
            (sizes.iter().sum::<usize>() as u64, [(); 2].map(|()| vec![rng.f64(), rng.f64() / 20.0, 1.0]));
        weights[1][0] = 0.0;
        let bounds = [0, rng.u64(1..10 * len), 20 * len];
        let stages = [0, 1].map(|stage| Stage { start: bounds[stage], weights: weights[stage].clone() });
        let order = Order::new(&sizes, &stages, seed, true).unwrap();
        let mut seen = sizes.map(|size| vec![0; size]);
        for (stage, weights) in weights.iter().enumerate() {
            let drawn = items(&order, bounds[stage]..bounds[stage + 1]);
            drawn.iter().for_each(|&(source, item)| seen[source][item] += 1);
            for (source, weight) in weights.iter().enumerate() {
                let count = drawn.iter().filter(|draw| draw.0 == source).count() as f64;
                let expected = drawn.len() as f64 * weight / weights.iter().sum::<f64>();
                assert!((count - expected).abs() < 2.0 && (*weight > 0.0 || count == 0.0), "{count}, not {expected}");
                assert!(seen[source].iter().max().unwrap() - seen[source].iter().min().unwrap() <= 1);
            }
        }
    }
}

#[test]
fn ranks_share_the_steps_without_gap_or_overlap() {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let (steps, batch_size, ranks, drop_last) =
            (rng.u64(..9)..rng.u64(9..99), rng.u64(1..9), rng.u64(1..6), rng.bool());
        let batches = Batches::new(steps.clone(), batch_size, ranks, drop_last).unwrap();
        let all = (0..ranks).flat_map(|rank| (0..batches.count(rank)).map(move |number| (number, rank)));
        let mut found: Vec<u64> = all.flat_map(|(number, rank)| batches.batch(number, rank)).collect();
        found.sort_unstable();
        let dropped = if drop_last { (steps.end - steps.start) % (batch_size * ranks) } else { 0 };
        assert!(found.into_iter().eq(steps.start..steps.end - dropped));
    }
}
