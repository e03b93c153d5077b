/* Decodes the records that the kernel writes into a perf.data. */
#pragma once

#include "import/perf/chains.h"

struct records {
	struct perf_file *file;
	struct trace *trace;
	struct chains *chains; /* NULL if no event has call chains */
	u64 newest_ns;
	u64 lost;	  /* by LOST records */
	u64 lost_samples; /* perf's totals of the same drops */
};

/* The file must have an attr. */
void records_read_sample(struct records *records, const u8 *sample, size_t size);
/* Any other record. */
void records_read(struct records *records, u32 type, u16 misc, const u8 *body, size_t size);
