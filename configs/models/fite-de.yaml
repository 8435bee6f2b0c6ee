like: fite
title: FITE-DE
options: {encoder: vinai/bertweet-base}
megabytes: 1090
