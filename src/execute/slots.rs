//! Turns on the cores and the GPUs. Waiting for one never counts against a time limit.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::model::{Gpu, Target};

pub struct Slots {
    cores: Semaphore,
    gpus: Vec<(Gpu, Semaphore)>,
    per_gpu: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Shared,
    Alone,
}

pub struct GpuTurn<'a> {
    /// The GPU to confine the program to, where there is a choice.
    pub id: Option<&'a str>,
    _permit: SemaphorePermit<'a>,
}

impl Slots {
    pub fn new(jobs: usize, gpus: &[Gpu], per_gpu: u32) -> Self {
        let gpus = gpus.iter().map(|gpu| (gpu.clone(), Semaphore::new(per_gpu as usize))).collect();
        Self { cores: Semaphore::new(jobs), gpus, per_gpu }
    }

    pub async fn core(&self) -> Option<SemaphorePermit<'_>> {
        self.cores.acquire().await.ok()
    }

    pub fn has_gpu(&self, target: Target) -> bool {
        self.gpus.iter().any(|(gpu, _)| gpu.target == target)
    }

    pub fn shares_gpus(&self, target: Target) -> bool {
        self.per_gpu > 1 && self.has_gpu(target)
    }

    /// A turn on whichever of the target's GPUs has room first; `None` if it has none here.
    pub async fn gpu(&self, target: Target, sharing: Sharing) -> Option<GpuTurn<'_>> {
        let permits = if sharing == Sharing::Alone { self.per_gpu } else { 1 };
        let gpus: Vec<_> = self.gpus.iter().filter(|(gpu, _)| gpu.target == target).collect();
        if gpus.is_empty() {
            return None;
        }
        let waits = gpus.iter().map(|(_, slots)| Box::pin(slots.acquire_many(permits)));
        let (permit, chosen, _) = futures_util::future::select_all(waits).await;
        Some(GpuTurn { id: (gpus.len() > 1).then(|| gpus[chosen].0.id.as_str()), _permit: permit.ok()? })
    }
}
