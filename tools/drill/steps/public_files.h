// tools/drill/steps/public_files.h: the one thing that a drill's servers put outside the lab.
//
// When root runs a Process as another user, its `files`, which may hold Secrets, are kept in a
// public directory. Their name there is made from the data directory's path.
#pragma once
#include "store/files.h"

namespace keelson::drill {

// Call it while the data directory still lists its Processes, and none of them runs.
void remove_public_files(const Path& data_dir);
void remove_public_files_of_lab(const Path& lab);  // For each of its actors.

}  // namespace keelson::drill
