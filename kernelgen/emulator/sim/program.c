#include "program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chip.h"
#include "space.h"

struct program program;

static void *take(FILE *file, size_t count, size_t bytes) {
    void *items = calloc(count + 1, bytes);
    if (!items || fread(items, bytes, count, file) != count)
        fault("the simulator's program is cut short");
    return items;
}

static void unknown(struct thread *thread, const struct step *step) {
    (void)thread;
    fault("unknown instruction: %s", program.names[step->is.form]);
}

static struct form find_form(const char *text) {
    const struct form *tables[] = {scalar_forms, control_forms, memory_forms, vector_forms,
                                   unit_forms,   service_forms, libc_forms};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        for (const struct form *form = tables[i]; form->text; form++)
            if (!strcmp(form->text, text))
                return *form;
    return (struct form){text, unknown, NULL};
}

static void read_names(FILE *file, uint32_t count) {
    program.names = calloc(count, sizeof *program.names);
    for (uint32_t i = 0; i < count; i++) {
        char *name = NULL;
        size_t capacity;
        if (getdelim(&name, &capacity, 0, file) < 0)
            fault("the simulator's program is cut short");
        program.names[i] = name;
    }
}

void program_load(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        fault("cannot open %s", path);
    struct { uint32_t n_packets, n_steps, n_names, start, bytes, entry; } *header = take(file, 1, sizeof *header);
    struct { uint8_t n_steps, flags; uint16_t function; } *packets = take(file, header->n_packets, sizeof *packets);
    struct encoded_step *encoded = take(file, header->n_steps, sizeof *encoded);
    program = (struct program){.n_packets = header->n_packets, .entry = header->entry, .start = header->start,
                               .bytes = header->bytes, .packets = calloc(header->n_packets, sizeof(struct packet))};
    if (space_map(header->bytes, -1, false) != header->start ||
        fread(space_pointer(header->start), header->bytes, 1, file) != 1)
        fault("cannot place the program at 0x%x", header->start);
    read_names(file, header->n_names);

    struct form *forms = calloc(header->n_names, sizeof *forms);
    struct step *steps = calloc(header->n_steps, sizeof *steps);
    for (uint32_t i = 0; i < header->n_steps; i++) {
        struct form *form = &forms[encoded[i].form];
        if (!form->text)
            *form = find_form(program.names[encoded[i].form]);
        steps[i] = (struct step){form->run, form->detail, encoded[i]};
    }
    for (uint32_t i = 0; i < header->n_packets; steps += packets[i++].n_steps)
        program.packets[i] = (struct packet){steps, packets[i].n_steps, packets[i].flags, packets[i].function, 0, 0};
    fclose(file);
    free(forms), free(encoded), free(packets), free(header);
}

struct packet *packet_at(uint32_t address) {
    bool in_image = address - program.start < program.bytes && address % 4 == 0;
    uint32_t number = in_image ? *(uint32_t *)space_pointer(address) : address - RETURN_ADDRESSES;
    if (number >= program.n_packets)
        fault("a jump to 0x%x, where there is no code", address);
    return &program.packets[number];
}
