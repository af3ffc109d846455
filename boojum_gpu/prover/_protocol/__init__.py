"""What prover and verifier share: the files, the sizes that follow from them, the transcript."""
