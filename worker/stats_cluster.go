package worker

func (p *Process) askOthers() (collect func() []processReport) {
	return func() []processReport {
		reports := make([]processReport, p.layout.Processes)
		for i := range reports {
			reports[i].Process.Stale = true
		}
		return reports
	}
}
