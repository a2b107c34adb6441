/* The chip's address space, laid into the host's at a multiple of 4 GiB, so that the low
 * half of a host pointer is the chip's address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define VTCM_ADDRESS 0xFE000000u
#define VTCM_WINDOW 0x01000000u

extern uint8_t *space_base;

void space_init(void);

/* Maps a file, or zeros if fd is -1. `wide` asks for an address above 4 GiB, which only DMA
 * reaches. Returns 0 when there is no room. */
uint64_t space_map(uint64_t bytes, int fd, bool wide);
bool space_unmap(uint64_t address);
bool space_holds(uint64_t address, uint64_t bytes);
unsigned space_regions(void);

static inline void *space_pointer(uint64_t address) { return space_base + address; }
static inline uint64_t space_address(const void *p) { return (uintptr_t)p - (uintptr_t)space_base; }
static inline bool in_vtcm(uint64_t address) { return address - VTCM_ADDRESS < VTCM_WINDOW; }
