package pump

// Made is the bytes that the rules have made of the records in hand.
func (p *Pump) Made() int64 { return p.made.Load() }

// Unconfirmed counts the batches that a stopped pump holds until their messages are deleted.
func (p *Pump) Unconfirmed() int { return len(p.memory.receipts) }
