// tools/drill/replay/command.h: `keelson drill replay`.
#pragma once

namespace CLI {
class App;
}

namespace keelson::drill {

void add_replay_command(CLI::App& drill);

}  // namespace keelson::drill
