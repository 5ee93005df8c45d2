"""Every option of the Xpilot 4.5.5 server (its `cmdline.c`), and what the arena does about it.

Each option is in exactly one group. A second name for an option follows a slash.
"""

_GROUPS = {
    "simulated": """
mapData mapWidth mapHeight extraBorder edgeWrap edgeBounce shipMass initialFuel maxFuel shotMass
shotSpeed shotLife fireRepeatRate/fireRepeat maxPlayerShots/shots selfImmunity
allowPlayerKilling/killings allowPlayerCrashes allowPlayerBounces allowShields/shields
playerStartsShielded/playerStartShielded maxUnshieldedWallBounceSpeed/maxUnshieldedBounceSpeed
maxShieldedWallBounceSpeed/maxShieldedBounceSpeed
maxUnshieldedPlayerWallBounceAngle/maxUnshieldedBounceAngle
maxShieldedPlayerWallBounceAngle/maxShieldedBounceAngle playerWallBounceBrakeFactor/playerWallBrake
wallBounceFuelDrainMult/wallBounceDrain shotsWallBounce debrisWallBounce
maxObjectWallBounceSpeed/maxObjectBounceSpeed objectWallBounceBrakeFactor/objectWallBrake
objectWallBounceLifeFactor useWreckage wreckageCollisionMayKill/wreckageUnshieldedCollisionKills
friction blockFriction coriolis gravity gravityAngle gravityPoint gravityPointSource
gravityClockwise gravityAnticlockwise shotsGravity wormTime cannonSmartness cannonFlak/cannonAAA
cannonDeadTime teamImmunity
""",
    "rules": """
framesPerSecond/FPS limitedLives worldLives/lives reset maxRoundTime teamPlay/teams teamFuel
teamCannons timing/race roundDelay/roundDelaySeconds gameDuration/time
""",
    "refused": """
turnThrust/turnFuel defaultShipShape limitedVisibility cannonsUseItems/cannonsPickupItems
playersOnRadar/playersRadar itemProbMult/itemProbFact maxItemDensity asteroidProb maxAsteroidDensity
itemEnergyPackProb itemTankProb itemECMProb itemArmorProb itemMineProb itemMissileProb itemCloakProb
itemSensorProb itemWideangleProb itemRearshotProb itemAfterburnerProb itemTransporterProb
itemMirrorProb itemDeflectorProb itemHyperJumpProb itemPhasingProb itemLaserProb
itemEmergencyThrustProb itemTractorBeamProb itemAutopilotProb itemEmergencyShieldProb initialTanks
initialECMs initialArmor/initialArmors initialMines initialMissiles initialCloaks initialSensors
initialWideangles initialRearshots initialAfterburners initialTransporters initialMirrors
initialDeflectors initialHyperJumps initialPhasings initialLasers initialEmergencyThrusts
initialTractorBeams initialAutopilots initialEmergencyShields maxVisibleObject/maxVisibleObjects
""",
    "sparks": "sparksWallBounce",
    "absent": """
ballMass minItemMass tankRealName tankHostName tankShipShape ballsWallBounce ballCollisions
ballSparkCollisions minesWallBounce itemsWallBounce missilesWallBounce asteroidsWallBounce
cloakedExhaust cloakedShield wallBounceDestroyItemProb minVisibilityDistance/minVisibility
maxVisibilityDistance/maxVisibility cannonsDefend ecmsReprogramMines targetKillTeam
targetTeamCollision/targetCollision targetSync targetDeadTime treasureKillTeam captureTheFlag/ctf
treasureCollisionDestroys/treasureCollisionDestroy ballConnectorSpringConstant ballConnectorDamping
maxBallConnectorRatio ballConnectorLength connectorIsString
treasureCollisionMayKill/treasureUnshieldedCollisionKills
asteroidCollisionMayKill/asteroidUnshieldedCollisionKills ballrace ballraceConnected
allowSmartMissiles/allowSmarts allowHeatSeekers/allowHeats allowTorpedoes/allowTorps
allowNukes/nukes allowClusters/clusters allowModifiers/modifiers allowLaserModifiers/lasermodifiers
missilesOnRadar/missilesRadar minesOnRadar/minesRadar nukesOnRadar/nukesRadar
treasuresOnRadar/treasuresRadar asteroidsOnRadar/asteroidsRadar distinguishMissiles
maxMissilesPerPack maxMinesPerPack identifyMines shieldedItemPickup/shieldItem
shieldedMining/shieldMine laserIsStunGun/stunGun nukeMinSmarts nukeMinMines nukeClusterDamage
mineFuseTime mineLife minMineSpeed missileLife baseMineRange mineShotDetonateDistance movingItemProb
randomItemProb dropItemOnKillProb detonateItemOnKillProb destroyItemInCollisionProb asteroidItemProb
asteroidMaxItems cannonItemProbMult itemConcentratorRadius/itemConcentratorRange
itemConcentratorProb asteroidConcentratorRadius/asteroidConcentratorRange asteroidConcentratorProb
rogueHeatProb rogueMineProb maxTanks maxECMs maxMines maxMissiles maxCloaks maxSensors maxWideangles
maxRearshots maxAfterburners maxTransporters maxArmor/maxArmors maxMirrors maxDeflectors maxPhasings
maxHyperJumps maxEmergencyThrusts maxLasers maxTractorBeams maxAutopilots maxEmergencyShields
checkpointRadius raceLaps loseItemDestroys maxOffensiveItems maxDefensiveItems
""",
    "scores": """
tankScoreDecrement/tankDecrement teamShareScore shotKillScoreMult torpedoKillScoreMult
smartKillScoreMult heatKillScoreMult clusterKillScoreMult laserKillScoreMult tankKillScoreMult
runoverKillScoreMult ballKillScoreMult explosionKillScoreMult shoveKillScoreMult crashScoreMult
mineScoreMult selfKillScoreMult selfDestructScoreMult unownedKillScoreMult asteroidPoints
cannonPoints asteroidMaxScore cannonMaxScore
""",
    "players": """
maxRobots/robots minRobots robotsTalk robotsLeave robotLeaveLife robotLeaveScore robotLeaveRatio
robotTeam restrictRobots reserveRobotTeam robotRealName robotHostName resetOnHuman/humanReset
allowAlliances/alliances announceAlliances keepShots teamAssign ecmsReprogramRobots
allowShipShapes/ShipShapes allowViewing lockOtherTeam roundsToPlay maxPauseTime
""",
    "display": """
mapName mapAuthor gravityVisible wormholeVisible itemConcentratorVisible asteroidConcentratorVisible
blockFrictionVisible
""",
    "not from maps": """
help version dump expand shotHitFuelDrainUsesKineticEnergy robotFile idleRun/rawMode noQuit
logRobots mapFileName/map contactPort/port serverHost reportToMetaServer/reportMeta
searchDomainForXPilot denyHosts maxClientsPerIP/maxPerIP ignore20MaxFPS defaultsFileName/defaults
passwordFileName motdFileName/motd scoreTableFileName/scoretable adminMessageFileName/adminMessage
adminMessageFileSizeLimit/adminMessageLimit pLockServer timerResolution password clientPortStart
clientPortEnd
""",
}

GROUPS = {
    group: [names.partition("/")[0] for names in text.split()] for group, text in _GROUPS.items()
}
# The full name for each name in lower case.
SPELLINGS = {
    name.lower(): names.partition("/")[0]
    for text in _GROUPS.values()
    for names in text.split()
    for name in names.split("/")
}
