//! Sends a link's secret to mpirun by a way that others can read.

use anyhow::{Context, Result};
use snow::{Builder, Keypair};

use super::Secret;

/// One message, which only the holder of the private key can read.
const PROTOCOL: &str = "Noise_N_25519_ChaChaPoly_BLAKE2s";

const MAX_LENGTH: usize = 256;

/// Whoever can open the envelopes that are sealed with its public key.
pub struct Recipient(Keypair);

impl Recipient {
    pub fn new() -> Result<Self> {
        Ok(Self(Builder::new(PROTOCOL.parse()?).generate_keypair()?))
    }

    pub fn public_key(&self) -> String {
        hex::encode(&self.0.public)
    }

    pub fn open(&self, envelope: &str) -> Result<Secret> {
        let mut noise =
            Builder::new(PROTOCOL.parse()?).local_private_key(&self.0.private)?.build_responder()?;
        let mut secret = [0; MAX_LENGTH];
        let length = noise.read_message(&hex::decode(envelope)?, &mut secret);
        Secret::from_hex(&secret[..length.context("a daemon's secret was altered on its way")?])
    }
}

pub fn seal(secret: &Secret, public_key: &str) -> Result<String> {
    let key: [u8; 32] = hex::FromHex::from_hex(public_key).context("mpirun's key did not arrive intact")?;
    let mut noise = Builder::new(PROTOCOL.parse()?).remote_public_key(&key)?.build_initiator()?;
    let mut envelope = [0; MAX_LENGTH];
    let length = noise.write_message(secret.to_hex().as_bytes(), &mut envelope)?;
    Ok(hex::encode(&envelope[..length]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recipient_can_open_it() {
        let (secret, recipient) = (Secret::new().unwrap(), Recipient::new().unwrap());
        let envelope = seal(&secret, &recipient.public_key()).unwrap();
        assert_eq!(recipient.open(&envelope).unwrap().to_hex(), secret.to_hex());
        assert!(!envelope.contains(&hex::encode(secret.to_hex())));
        assert!(Recipient::new().unwrap().open(&envelope).is_err());
    }
}
