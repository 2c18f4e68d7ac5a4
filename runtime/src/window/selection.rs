//! Giving a new window to the best osc component that every rank can use.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use ferry_core::Sleep;
use ferry_core::osc::{Features, Flavor, ModexEntry, Refusal, Shape, Step};
use ferry_mca::osc::{Attached, Provider};

use super::{Exposure, Windows};
use crate::coll::{Collective, Spread};
use crate::comm::{Channel, Comm, Context};
use crate::datatype::{Data, Datatype};
use crate::engine::{Engine, Polling, Service};
use crate::error::{Error, ErrorClass, Result, bail};

/// The selected components, best first. They are opened for the first window.
#[derive(Default)]
pub(super) struct Providers(RefCell<Option<Rc<[Candidate]>>>);

struct Candidate {
    provider: Provider,
    /// A hash of its name, which is not 0.
    identity: u64,
    /// Whether it has had a window since its `progress` last returned false.
    is_polled: Cell<bool>,
    /// Whether it says when it has work, once one of its windows is open.
    wakes: Cell<Option<bool>>,
}

/// What a rank's module tells the others.
#[derive(Clone, Copy, Default)]
struct Note {
    modex: ModexEntry,
    key_len: u32,
}

/// What a rank says of a component, from best to worst.
const YES: u32 = 0;
const UNSUITABLE: u32 = 1;
const NO_MEMORY: u32 = 2;

impl Providers {
    /// Each component closes once its last window has gone.
    pub fn close(&self) {
        self.0.take();
    }

    fn all(&self, engine: &Engine) -> Result<Rc<[Candidate]>> {
        if let Some(all) = &*self.0.borrow() {
            return Ok(all.clone());
        }
        let all = Provider::open_all(&*engine.mca()?)?.into_iter().map(|provider| {
            let mut hasher = DefaultHasher::new();
            ("osc", provider.name()).hash(&mut hasher);
            Candidate {
                provider,
                identity: hasher.finish() >> 2 | 1,
                is_polled: false.into(),
                wakes: None.into(),
            }
        });
        Ok(self.0.borrow_mut().insert(all.collect()).clone())
    }
}

impl Windows {
    /// A collective call, which fails on every rank or on none. The module is open.
    pub(super) fn select_osc(
        &'static self,
        comm: &Rc<Comm>,
        shape: Shape,
        exposure: &Rc<Exposure>,
    ) -> Result<(Attached, Features)> {
        let (mut reasons, mut lacks_memory) = (Vec::new(), false);
        for candidate in self.providers.all(comm.engine)?.iter() {
            match self.offer(comm, shape, exposure, candidate)? {
                Ok(module) => {
                    candidate.provider.log(|| format!("serves a window of {} ranks", shape.size));
                    candidate.is_polled.set(true);
                    comm.engine.set_service(&self.providers);
                    let opening = module.synchronize(Step::Open, None);
                    comm.engine.wait_polling(|| comm.check().is_err() || module.test(opening, None));
                    comm.check().inspect_err(|_| abandon(comm, &module))?;
                    let features = module.features();
                    candidate
                        .wakes
                        .update(|wakes| Some(wakes != Some(false) && features.has(Features::WAKES)));
                    return Ok((module, features));
                }
                Err(refusal) => {
                    lacks_memory |= matches!(refusal, Refusal::NoMemory(_));
                    let (Refusal::NoMemory(reason) | Refusal::Unsuitable(reason)) = refusal;
                    candidate.provider.log(|| format!("declines a window: {reason}"));
                    reasons.push(format!("{}: {reason}", candidate.provider.name()));
                }
            }
        }
        // Another rank may have more components to try.
        drop(self.compare_notes(comm, 0, None, Note::default())?);
        let class = match shape.flavor {
            _ if lacks_memory => ErrorClass::NoMem,
            Flavor::Shared => ErrorClass::RmaShared,
            _ => ErrorClass::UnsupportedOperation,
        };
        Err(Error::new(
            class,
            format_args!("no selected osc component takes the window [{}]", reasons.join("; ")),
        ))
    }

    /// Every rank's `words`.
    pub(super) fn gather_words<const N: usize>(
        &self,
        comm: &Rc<Comm>,
        words: [u64; N],
    ) -> Result<Vec<[u64; N]>> {
        let all = self.gather_bytes(comm, words.map(u64::to_le_bytes).as_flattened_mut())?;
        Ok(all.as_chunks().0.as_chunks::<N>().0.iter().map(|words| words.map(u64::from_le_bytes)).collect())
    }

    /// Every rank's bytes, which are equally many.
    fn gather_bytes(&self, comm: &Rc<Comm>, mine: &mut [u8]) -> Result<Vec<u8>> {
        let (count, mut all) = (mine.len() as i64, vec![0; mine.len() * comm.size() as usize]);
        let data = |bytes: &mut [u8]| Data { base: bytes.as_mut_ptr(), count, datatype: Datatype::BYTE };
        // SAFETY: both buffers are as described.
        unsafe {
            self.collectives.run(comm, Collective::Allgather(data(mine), Spread::Even(data(&mut all))))
        }?;
        Ok(all)
    }

    /// Tells `module` every rank's key, if any has one.
    fn share_keys(
        &self,
        comm: &Rc<Comm>,
        module: &Attached,
        mut mine: Vec<u8>,
        notes: &[Note],
    ) -> Result<()> {
        let longest = notes.iter().fold(0, |most, note| most.max(note.key_len as usize));
        if longest != 0 {
            mine.resize(longest, 0);
            for (rank, key) in self.gather_bytes(comm, &mut mine)?.chunks(longest).enumerate() {
                module.learn(rank, &key[..notes[rank].key_len as usize]);
            }
        }
        Ok(())
    }

    fn offer(
        &self,
        comm: &Rc<Comm>,
        shape: Shape,
        exposure: &Rc<Exposure>,
        candidate: &Candidate,
    ) -> Result<Result<Attached, Refusal>> {
        let common_context = Context(candidate.identity).on(Channel::Internal);
        // SAFETY: the shape's arrays are the exposure's.
        let attached = unsafe { candidate.provider.attach(shape, common_context, exposure) };
        let (key, modex) =
            attached.as_ref().map(|(module, modex)| (module.key(), *modex)).unwrap_or_default();
        let note = Note { modex, key_len: key.len() as u32 };
        let give_up = |_: &Error| attached.iter().for_each(|(module, _)| abandon(comm, module));
        let notes = self
            .compare_notes(comm, candidate.identity, attached.as_ref().err(), note)
            .inspect_err(give_up)?;
        let (module, notes) = match attached.and_then(|(module, _)| Ok((module, notes?))) {
            Ok(both) => both,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let give_up = |_: &Error| abandon(comm, &module);
        self.share_keys(comm, &module, key, &notes).inspect_err(give_up)?;
        let modex_entries: Vec<_> = notes.iter().map(|note| note.modex).collect();
        let joined = module.join(&modex_entries).map(|()| exposure.set_base(module.memory(exposure.rank)));
        let verdict =
            self.compare_notes(comm, candidate.identity, joined.as_ref().err(), note).inspect_err(give_up)?;
        Ok(joined.and(verdict).map(|_| module))
    }

    /// Every rank's note, or the worst refusal.
    fn compare_notes(
        &self,
        comm: &Rc<Comm>,
        identity: u64,
        refusal: Option<&Refusal>,
        Note { modex, key_len }: Note,
    ) -> Result<Result<Vec<Note>, Refusal>> {
        let answer =
            refusal.map_or(YES, |it| if let Refusal::NoMemory(_) = it { NO_MEMORY } else { UNSUITABLE });
        let [a, b, c, d] = std::array::from_fn(|index| u64::from_le_bytes(modex.0.as_chunks().0[index]));
        let notes =
            self.gather_words(comm, [identity, u64::from(key_len) << 32 | u64::from(answer), a, b, c, d])?;
        if let Some(rank) = notes.iter().position(|note| note[0] != identity) {
            bail!(NotSame, "rank {rank} has other osc components or priorities than this rank");
        }
        let who = |answer| notes.iter().position(|note| note[1] as u32 == answer);
        Ok(match (who(NO_MEMORY), who(UNSUITABLE)) {
            (Some(rank), _) => Err(Refusal::NoMemory(format!("rank {rank} cannot get the memory"))),
            (_, Some(rank)) => Err(Refusal::Unsuitable(format!("rank {rank} cannot use it"))),
            _ => {
                let decode = |note: &[u64; 6]| Note {
                    modex: ModexEntry(std::array::from_fn(|at| note[2 + at / 8].to_le_bytes()[at % 8])),
                    key_len: (note[1] >> 32) as u32,
                };
                Ok(notes.iter().map(decode).collect())
            }
        })
    }
}

/// Other ranks may have finished making a window whose making has failed here, and be using it.
fn abandon(comm: &Comm, module: &Attached) {
    if comm.check().is_err() {
        comm.engine.wait_polling(|| module.abandon());
    }
}

impl Service for Providers {
    fn progress(&self) -> Polling {
        let all = self.0.borrow();
        all.iter().flat_map(|all| all.iter()).map(Candidate::progress).max().unwrap_or(Polling::Never)
    }

    fn arm(&self, sleep: &mut Sleep) {
        self.0.borrow().iter().flat_map(|all| all.iter()).for_each(|candidate| candidate.provider.arm(sleep));
    }
}

impl Candidate {
    fn progress(&self) -> Polling {
        let wakes = self.wakes.get() == Some(true);
        self.is_polled.update(|is_polled| (is_polled || wakes) && self.provider.progress());
        match (self.is_polled.get(), wakes) {
            (false, _) => Polling::Never,
            (true, true) => Polling::NowAndThen,
            (true, false) => Polling::Always,
        }
    }
}
