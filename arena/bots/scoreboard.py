"""The server's score list and announcements, which bots read and the arena has no other use for.

The ratings, multipliers and wordings are those of Xpilot 4.5.5 with its default options.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from arena.bots.wire import BotStanding
from arena.physics import state as fates

_WALL_SCORE, _CANNON_SCORE = 2000, -1436  # their ratings, as if they were players
_OWN_FAULT, _COLLISION, _SHOVE, _CANNON_SHOT = 0.5, 0.33, 0.5, 0.25  # shares of a rating


def rating(winner: float, loser: float) -> float:
    """The points at stake between two scores: 10 when they are level, and 20 at most."""
    points = 10240 / (abs(winner - loser) + 1024)
    return points if winner >= loser else 20 - points


@dataclass
class Player:
    name: str
    team: int
    score: float = 0.0
    deaths: int = 0
    round_kills: int = 0
    round_deaths: int = 0

    @property
    def ratio(self) -> float:
        return self.round_kills / (self.round_deaths + 1)


class Scoreboard:
    """One bot's copy."""

    def __init__(self, own: int) -> None:
        self.players: list[Player] = []
        self.messages: list[str] = []
        self._awards: list[tuple[str, float]] = []
        self._own = own

    def admit(self, players: list[Player]) -> None:
        self.players = players
        self.messages[:0] = (
            f'{it.name} (palpilot, team {it.team}) has entered "Arena", made by palpilot.'
            for it in players
        )

    def take_news(self) -> tuple[list[str], list[tuple[str, float]]]:
        """The messages, and this bot's points with their labels, since the last call."""
        news, self.messages, self._awards = (self.messages, self._awards), [], []
        return news

    def standings(self, lives_left: Sequence[int] | None) -> list[BotStanding]:
        lives = lives_left or [player.deaths for player in self.players]
        return [
            BotStanding(number, it.name, it.team, lives[number], it.score)
            for number, it in enumerate(self.players)
        ]

    def record(self, ship_fates: Sequence[int], killers: Sequence[int]) -> None:
        """One frame's deaths."""
        for number, (fate, killer) in enumerate(zip(ship_fates, killers, strict=True)):
            if fate in (fates.UNHARMED, fates.ROUND_ENDED):
                continue
            victim = self.players[number]
            victim.deaths += 1
            victim.round_deaths += 1
            if fate == fates.COLLIDED and ship_fates[killer] == fate and killers[killer] == number:
                if number < killer:
                    self._crash(victim, self.players[killer])
            elif fate in (fates.SHOT, fates.COLLIDED):
                self._kill(victim, self.players[killer], by_shot=fate == fates.SHOT)
            else:
                self._accident(victim, fate, killer)

    def end_round(self, survivors: Sequence[int]) -> None:
        teams = {self.players[number].team for number in survivors}
        team = teams.pop() if len(teams) == 1 else None
        won = f"Team {team} has won the game by staying alive"
        self.messages.append(f" < {'We have a draw' if team is None else won}! >")
        mean = fmean(player.score for player in self.players)
        deadliest = self._reward_deadliest(mean)
        for player in self.players:
            if player.team == team and player not in deadliest:
                self._award(player, "[Winner]", player.ratio * rating(player.score, mean))
            player.round_kills = player.round_deaths = 0

    def _reward_deadliest(self, mean: float) -> list[Player]:
        ratio = max(player.ratio for player in self.players)
        best = [player for player in self.players if player.ratio == ratio > 0]
        if not best:
            self.messages.append("There is no Deadly Player")
            return best
        *others, last = best
        record = f"{best[0].round_kills}/{best[0].round_deaths}"
        if others:
            names = f"{', '.join(player.name for player in others)} and {last.name}"
            self.messages.append(f"{names} are the Deadly Players with kill ratios of {record}.")
            for player in best:
                share = rating(player.score, mean) / len(best) + 1
                self._award(player, "[Deadly]", int(ratio * share))
        else:
            self.messages.append(
                f"{last.name} is the Deadliest Player with a kill ratio of {record}."
            )
            self._award(last, "[Deadliest]", ratio * rating(last.score, mean))
        return best

    def _crash(self, first: Player, second: Player) -> None:
        self.messages.append(f"{first.name} and {second.name} crashed.")
        losses = rating(second.score, first.score), rating(first.score, second.score)
        self._award(first, second.name, -_COLLISION * losses[0])
        self._award(second, first.name, -_COLLISION * losses[1])

    def _kill(self, victim: Player, killer: Player, by_shot: bool) -> None:
        self.messages.append(
            f"{victim.name} was killed by a shot from {killer.name}."
            if by_shot
            else f"{killer.name} ran over {victim.name}."
        )
        self._transfer(victim, killer, 1 if by_shot else _COLLISION)

    def _transfer(self, victim: Player, killer: Player, share: float) -> None:
        points = share * rating(killer.score, victim.score)
        killer.round_kills += 1
        self._award(killer, victim.name, -points if killer.team == victim.team else points)
        self._award(victim, killer.name, -points)

    def _accident(self, victim: Player, fate: int, killer: int) -> None:
        name = victim.name
        wording, label, rival, share = {
            fates.SHOT_ITSELF: (
                f"was killed by a shot from {name}.  How strange!",
                *(name, 0, _OWN_FAULT),
            ),
            fates.CRASHED_FAST: ("smashed against a wall.", "[Wall]", _WALL_SCORE, 1),
            fates.CRASHED_ASKEW: ("was trashed against a wall.", "[Wall]", _WALL_SCORE, 1),
            fates.HIT_CANNON: ("smashed against a cannon.", "[Cannon]", _WALL_SCORE, 1),
            fates.SHOT_BY_CANNON: ("was hit by cannonfire.", "Cannon", _CANNON_SCORE, _CANNON_SHOT),
            fates.HIT_BY_DEBRIS: (
                "succumbed to an explosion.",
                *("[Explosion]", 0, _OWN_FAULT * _COLLISION),
            ),
            fates.SELF_DESTRUCTED: ("has committed suicide.", "", 0, 0),
        }[fate]
        if killer != fates.NOBODY and (helper := self.players[killer]) is not victim:
            by_debris = fate == fates.HIT_BY_DEBRIS
            wording = f"{wording[:-1]} {'from' if by_debris else 'with help from'} {helper.name}."
            self._transfer(victim, helper, _COLLISION if by_debris else _SHOVE)
        else:
            self._award(victim, label, -share * rating(rival, victim.score))
        self.messages.append(f"{name} {wording}")

    def _award(self, player: Player, label: str, points: float) -> None:
        player.score += points
        if player is self.players[self._own] and points:
            self._awards.append((label, points))
