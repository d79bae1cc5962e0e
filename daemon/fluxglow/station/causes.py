"""The causes that a station gives."""

from fluxglow.domain.cause import CauseKind

STATION_DOUBT = CauseKind("station_doubt", "{problem}", "The station cannot vouch for this part's images.")
