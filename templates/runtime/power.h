/* Power and clock votes. They last until `client` withdraws them or its process ends. */
#pragma once

#include "base.h"

MUST_USE int power_up(void *client, uint32_t mode, bool with_hmx);
void power_down(void *client, bool with_hmx);
