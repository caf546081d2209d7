// tools/drill/rehearse/command.h: `keelson drill rehearse`.
#pragma once

namespace CLI {
class App;
}

namespace keelson::drill {

void add_rehearse_command(CLI::App& drill);

}  // namespace keelson::drill
