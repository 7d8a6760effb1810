"""A groups file that a test can edit, and commands that use it."""

import json

from click.testing import CliRunner

from tagstream_services.cli import tagstream


class Layout:
    """`groups` is each group's table, by name."""

    def __init__(self, folder, kafka, groups):
        self.path, self.kafka, self.groups, self.moving = folder / "groups.toml", kafka, groups, {}
        self.options = ["--kafka", kafka, "--groups-file", str(self.path)]
        self.save()

    def save(self):
        tables = {f"groups.{name}": table for name, table in self.groups.items()} | {"moving": self.moving}
        with (new := self.path.with_suffix(".new")).open("w") as file:
            for name, table in tables.items():
                print(f"[{name}]", *(f'"{key}" = {json.dumps(table[key])}' for key in table), sep="\n", file=file)
        new.replace(self.path)

    def put(self, site, group, moving_to=None):
        for name, table in self.groups.items():
            table["sites"] = [one for one in table.get("sites", []) if one != site] + [site] * (name == group)
        self.moving.pop(site, None)
        self.moving |= {site: moving_to} if moving_to else {}
        self.save()

    def invoke(self, *arguments):
        return CliRunner().invoke(tagstream, [*map(str, arguments), *self.options], catch_exceptions=False)

    def run(self, *arguments):
        result = self.invoke(*arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    def status(self, site):
        return json.loads(self.invoke("status", "--json", "--site", site).stdout)

    def nginx_config(self):
        return CliRunner().invoke(tagstream, ["groups", "nginx", *self.options[2:]], catch_exceptions=False).stdout
