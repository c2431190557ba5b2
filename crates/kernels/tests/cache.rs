//! A decoder's attention against plain loops in `f64`, on every instruction set.

use half::f16;
use reelpack_kernels::Isa;
use reelpack_kernels::dense::Cache;

fn random(rng: &mut fastrand::Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| f16::from_f32(4.0 * rng.f32() - 2.0).to_f32()).collect()
}

fn plain_weights(query: &[f32], keys: impl Iterator<Item = Vec<f32>>) -> Vec<f64> {
    let dot = |key: Vec<f32>| key.iter().zip(query).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
    let powers: Vec<f64> = keys.map(|key| (dot(key) / (query.len() as f64).sqrt()).exp()).collect();
    powers.iter().map(|power| power / powers.iter().sum::<f64>()).collect()
}

#[test]
fn each_new_token_gathers_what_plain_loops_do() {
    let mut rng = fastrand::Rng::with_seed(1);
    for isa in Isa::available() {
        for (heads, head_width) in [(1, 1), (3, 20), (2, 64), (2, 80)] {
            let width = heads * head_width;
            let mut cache = Cache::new(heads, width, 4);
            let mut pairs = Vec::new();
            for _ in 0..35 {
                pairs.push(random(&mut rng, 2 * width));
                cache.push(pairs.last().unwrap());
                let query = random(&mut rng, width);
                let mut gathered = vec![f32::NAN; width];
                let mut shown = Vec::new();
                cache.attend(isa, &query, &mut gathered, |_, weights| shown.push(weights.to_vec()));

                assert_eq!(shown.len(), heads);
                for (head, shown) in shown.iter().enumerate() {
                    let channels = head * head_width..(head + 1) * head_width;
                    let keys = pairs.iter().map(|pair| pair[channels.clone()].to_vec());
                    let weights = plain_weights(&query[channels.clone()], keys);
                    assert_eq!(shown.len(), weights.len());
                    assert!(shown.iter().zip(&weights).all(|(&ours, plain)| (f64::from(ours) - plain).abs() < 1e-5));
                    for channel in channels {
                        let terms = pairs.iter().zip(&weights).map(|(pair, w)| f64::from(pair[width + channel]) * w);
                        assert!((f64::from(gathered[channel]) - terms.sum::<f64>()).abs() < 1e-5, "{}", isa.name());
                    }
                }
            }
        }
    }
}
