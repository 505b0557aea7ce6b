package pump

// Made is the bytes that the rules have made of the records in hand.
func (p *Pump) Made() int64 { return p.made.Load() }
