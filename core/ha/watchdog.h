/*
 * The watchdog names threads that stall, and keeps an unfit master from doing harm. One that was
 * paused may have a successor by now, and one whose sweeper is stuck should get one.
 */
#pragma once

#include "core/ha/manager.h"

void watchdog_start(struct sm *sm);
