/* What the simulator reports of a batch: counts always, and on request a profile and a timeline. */
#pragma once

#include <stdio.h>

/* Tracks below TRACK_DMA are threads. */
enum { TRACK_DMA = 16, TRACK_HMX = 32, N_TRACKS };

/* KERNELGEN_TRACE names a file for the timeline of the latest batch, in Perfetto's JSON format. */
void report_batch_begins(double time);
void report_batch_ends(double time);
void report_span(unsigned track, const char *name, double start, double end);
void report_counts(FILE *json);
