/* What the simulator reports of a batch: counts always, and on request a profile and a timeline. */
#pragma once

#include <stdio.h>

/* Tracks below TRACK_DMA are threads. */
enum { TRACK_DMA = 16, TRACK_HMX = 32, N_TRACKS };

/* The timeline of the latest batch goes to this file, in Perfetto's JSON format. It may be empty. */
void report_init(const char *timeline_path);

void report_batch_begins(double time);
void report_batch_ends(double time);
void report_span(unsigned track, const char *name, double start, double end);
void report_counts(FILE *json);
